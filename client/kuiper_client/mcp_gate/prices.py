"""What a call of each tool costs. A ValueError's text is meant for the person."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from yaml import Node

from kuiper_client import price_files, yaml_nodes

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
        _add(prices, tool, price_files.parse_price(amount))
    return prices


def from_file(path: Path) -> Prices:
    documents = price_files.documents(path)
    if len(documents) != 1:
        raise ValueError(f"{path} should be one YAML or JSON document, with `default`, `tools` or both.")
    prices: Prices = {}
    for key, node in _pairs(documents[0], "The file").items():
        if key == "default":
            _read(prices, None, node)
        elif key != "tools":
            raise ValueError(f"{key!r} is neither `default` nor `tools`. Put a tool's price under `tools`.")
        elif not yaml_nodes.is_null(node):
            for tool, price in _pairs(node, "tools").items():
                _read(prices, tool, price)
    return prices


def _pairs(node: Node, where: str) -> dict[str, Node]:
    try:
        keys = yaml_nodes.Mappings().read(node)
    except ValueError as error:
        raise ValueError(f"{where}, line {node.start_mark.line + 1}: {error}") from None
    if keys.repeated:
        raise ValueError(f"{where} has {keys.repeated[0]!r} twice. Keep one.")
    return keys.values


def _read(prices: Prices, tool: str | None, node: Node) -> None:
    try:
        _add(prices, tool and tool.strip(), price_files.price_in(node))
    except ValueError as error:
        where = "default" if tool is None else f"tools.{tool}"
        raise ValueError(f"{where}, line {node.start_mark.line + 1}: {error}") from None


def _add(prices: Prices, tool: str | None, price: Decimal) -> None:
    if tool and "*" in tool:
        raise ValueError(f"{tool!r} is a pattern. Name one tool, or give a default price for the rest.")
    prices[tool] = price
