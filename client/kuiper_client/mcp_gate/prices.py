"""What a call of each tool costs. A ValueError's text is meant for the person."""

import re
from collections.abc import Iterable
from decimal import Decimal
from io import BytesIO
from pathlib import Path

from yaml import Node

from kuiper_client.amounts import format_dollars, parse_amount
from kuiper_client.errors import BadUsage
from kuiper_client.stacks import nodes, values

MAX_PRICE = Decimal(1_000_000)
# As programs write small numbers in JSON: 1e-05.
_WITH_EXPONENT = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}")

# By tool. None stands for every tool that isn't named.
Prices = dict[str | None, Decimal]


def price_of(prices: Prices, server: str, tool: str) -> Decimal | None:
    """A tool may also be named as its budget names it."""
    return next((prices[name] for name in (tool, f"{server}__{tool}", None) if name in prices), None)


def from_flags(flags: Iterable[str]) -> Prices:
    prices: Prices = {}
    for flag in flags:
        name, equals, amount = flag.rpartition("=")
        tool = name.strip() if equals else None
        if tool == "":
            raise ValueError(f"{flag!r} names no tool. Write it like search=0.02.")
        if tool in prices:
            raise ValueError(f"There are two prices for {tool or 'every tool'}. Give one.")
        _add(prices, tool, parse_amount(amount))
    return prices


def from_file(path: Path) -> Prices:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(nodes.MAX_BYTES + 1)
        # JSON may be indented with tabs, which YAML refuses.
        documents = nodes.documents(
            BytesIO(content.replace(b"\t", b" ") if path.suffix == ".json" else content)
        )
    except OSError as error:
        raise ValueError(f"Can't read {path}: {error.strerror}.") from None
    except BadUsage as error:
        raise ValueError(str(error).replace("stack file", "price file")) from None
    if len(documents) != 1:
        raise ValueError(f"{path} should be one YAML or JSON document, with `default`, `tools` or both.")
    prices: Prices = {}
    for key, node in _pairs(documents[0], "The file").items():
        if key == "default":
            _read(prices, None, node)
        elif key != "tools":
            raise ValueError(f"{key!r} is neither `default` nor `tools`. Put a tool's price under `tools`.")
        elif not nodes.is_null(node):
            for tool, price in _pairs(node, "tools").items():
                _read(prices, tool, price)
    return prices


def _pairs(node: Node, where: str) -> dict[str, Node]:
    try:
        keys = nodes.Mappings().read(node)
    except (ValueError, BadUsage) as error:
        cause = str(error).replace("stack file", "price file")
        raise ValueError(f"{where}, line {node.start_mark.line + 1}: {cause}") from None
    if keys.repeated:
        raise ValueError(f"{where} has {keys.repeated[0]!r} twice. Keep one.")
    return keys.values


def _read(prices: Prices, tool: str | None, node: Node) -> None:
    try:
        typed = nodes.text(node)
        if _WITH_EXPONENT.fullmatch(typed):
            typed = f"{Decimal(typed):f}"
        _add(prices, tool and tool.strip(), Decimal(values.dollars(typed)))
    except ValueError as error:
        where = "default" if tool is None else f"tools.{tool}"
        raise ValueError(f"{where}, line {node.start_mark.line + 1}: {error}") from None


def _add(prices: Prices, tool: str | None, price: Decimal) -> None:
    if tool and "*" in tool:
        raise ValueError(f"{tool!r} is a pattern. Name one tool, or give a default price for the rest.")
    if price > MAX_PRICE:
        raise ValueError(f"One call can cost at most {format_dollars(MAX_PRICE)}.")
    prices[tool] = price
