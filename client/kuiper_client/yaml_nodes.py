"""A YAML file as nodes. No value is constructed, so a scalar stays the text that was typed (`no`, `0.1`),
another block's custom tags need no meaning, and an alias is never expanded."""

import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from kuiper_client.errors import BadUsage

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
MAX_NODES = 50_000
MAX_KEYS_READ = 100_000
_STANDARD = "tag:yaml.org,2002:"


class _Composer(yaml.SafeLoader):
    depth = nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise BadUsage(f"The file has more than {MAX_NODES:,} keys and values.")
        if self.depth > MAX_DEPTH:
            raise BadUsage(f"The file is nested more than {MAX_DEPTH} levels deep.")
        if not self.check_event(yaml.AliasEvent):
            # YAML lets an anchor be defined again, and PyYAML doesn't.
            self.anchors.pop(self.peek_event().anchor, None)  # type: ignore[no-untyped-call]
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def documents(file: BinaryIO) -> list[Node]:
    content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadUsage("The file is larger than 1 MiB.")
    try:
        return [node for node in yaml.compose_all(content, _Composer) if not is_null(node)]
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, where another block may keep a password.
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if mark and "\u00a0" in (mark.buffer or ""):
            cause += ". It has no-break spaces, which YAML doesn't take for spaces"
        raise BadUsage(f"The file isn't valid YAML{where}: {cause}.") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise BadUsage("The file has a character that YAML can't read. Save it as UTF-8.") from None


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag == f"{_STANDARD}null"


def text(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise ValueError("It should be a single value.")
    if node.tag.removeprefix(_STANDARD) not in ("str", "int", "float", "bool", "timestamp", "null"):
        raise ValueError(f"Kuiper doesn't know the tag {node.tag}. Write the value itself.")
    if is_null(node) or not node.value.strip():
        raise ValueError("It has no value.")
    return str(node.value).strip()


def not_octal(typed: str) -> str:
    if re.fullmatch("0[0-9]+", typed):
        raise ValueError(f"{typed!r} is ambiguous: YAML may read it as octal. Drop the leading zero.")
    return typed


@dataclass
class Keys:
    values: dict[str, Node] = field(default_factory=dict)
    repeated: list[str] = field(default_factory=list)


class Mappings:
    """Reads one file's mappings. The work is counted, since merges of merges can multiply it."""

    def __init__(self) -> None:
        self._keys_read = 0

    def read(self, node: Node, depth: int = 0) -> Keys:
        """A mapping's own keys win over merged ones, and an earlier merge over a later."""
        if not isinstance(node, MappingNode):
            raise ValueError("`<<` merges only mappings." if depth else "It should hold `key: value` pairs.")
        self._keys_read += 1 + len(node.value)
        if depth > MAX_DEPTH or self._keys_read > MAX_KEYS_READ:
            raise BadUsage(f"The file's aliases are circular, or make over {MAX_KEYS_READ:,} keys.")
        own, merged = Keys(), Keys()
        for key, value in node.value:
            if key.tag == f"{_STANDARD}merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    found = self.read(source, depth + 1)
                    for name, inherited in found.values.items():
                        merged.values.setdefault(name, inherited)
                    own.repeated += found.repeated
                continue
            name = key.value if isinstance(key, ScalarNode) else "?"
            if name in own.values:
                own.repeated.append(name)
            own.values[name] = value
        return Keys(merged.values | own.values, own.repeated)
