"""What the proxy's and the MCP gate's price files share: YAML or JSON, with exact amounts."""

import re
from decimal import Decimal
from io import BytesIO
from pathlib import Path

from yaml import Node

from kuiper_client import yaml_nodes
from kuiper_client.amounts import format_dollars, parse_amount
from kuiper_client.errors import BadUsage

MAX_PRICE = Decimal(1_000_000)
# As programs write small numbers in JSON: 1e-05.
_WITH_EXPONENT = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}")


def documents(path: Path) -> list[Node]:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(yaml_nodes.MAX_BYTES + 1)
    except OSError as error:
        raise BadUsage(f"Can't read {path}: {error.strerror}.") from None
    # JSON may be indented with tabs, which YAML refuses.
    return yaml_nodes.documents(BytesIO(content.replace(b"\t", b" ") if path.suffix == ".json" else content))


def price_in(node: Node) -> Decimal:
    typed = yaml_nodes.not_octal(yaml_nodes.text(node))
    return parse_price(f"{Decimal(typed):f}" if _WITH_EXPONENT.fullmatch(typed) else typed)


def parse_price(typed: str) -> Decimal:
    price = parse_amount(typed)
    if price > MAX_PRICE:
        raise ValueError(f"A price is at most {format_dollars(MAX_PRICE)}.")
    return price
