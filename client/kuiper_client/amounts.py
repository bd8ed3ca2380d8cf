"""Amounts and percentages as people type and read them. The CLI and the server's forms share these."""

import re
from decimal import ROUND_HALF_UP, Decimal

_CENT = Decimal("0.01")
_CURRENCY = re.compile(r"^(?:US\$|\$|USD)\s*|\s*(?:\$|USD)$", re.IGNORECASE)
_NUMBER = re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]*)?|\.[0-9]+")
_COUNT = re.compile(r"[0-9]+|[1-9][0-9]{0,2}(?:[,\s'\u2019_][0-9]{3})+")
_PERCENTAGE = re.compile(r"[0-9]{1,3}")


def parse_amount(typed: str) -> Decimal:
    """Dollars from `5`, `$1,200.50` or `20 USD`. The ValueError's text is meant for the person."""
    typed = typed.strip()
    number = _CURRENCY.sub("", typed)
    if _NUMBER.fullmatch(number):
        number = number.replace(",", "")
        if len(number.partition(".")[2].rstrip("0")) > 9:
            raise ValueError(f"{typed!r} has more than 9 decimals.")
        return Decimal(number)
    if re.match(r"[-\u2212]\s*\$?[0-9.]", number):
        raise ValueError(f"{typed!r} is negative. An amount is zero or more.")
    if "," in number and re.fullmatch(r"[0-9.,]+", number):
        raise ValueError(
            f"{typed!r} is ambiguous: a comma may only separate thousands. "
            "Write decimals with a point, as in 12.50 or 1,250."
        )
    raise ValueError(f"{typed!r} is not an amount in US dollars. Write it like 20 or $1,200.50.")


def parse_count(typed: str) -> int:
    """A whole number from `10000`, `10,000` or `10 000`. A point may mean decimals, so it is refused."""
    typed = typed.strip()
    if not _COUNT.fullmatch(typed):
        raise ValueError(f"{typed!r} is not a whole number. Write it like 500 or 10,000.")
    return int(re.sub("[^0-9]", "", typed))


def parse_percentages(typed: str) -> list[int]:
    """Sorted whole percentages from `50,90` or `50%, 90%`; none from an empty text or `none`."""
    if typed.strip().lower() == "none":
        return []
    words = re.sub(r"[%,;]", " ", typed).split()
    for word in words:
        if not (_PERCENTAGE.fullmatch(word) and 1 <= int(word) <= 100):
            raise ValueError(f"{word!r} is not a whole percentage from 1 to 100. Write them like 50, 90.")
    return sorted({int(word) for word in words})


def format_dollars(amount: Decimal | None, *, exact: bool = False) -> str:
    """`$1,200.50`: to the cent, unless `exact` or less than a cent. Unknown is a dash."""
    if amount is None:
        return "\u2014"
    size = abs(amount)
    if size >= _CENT and not exact:
        size = size.quantize(_CENT, ROUND_HALF_UP)
    whole, _, decimals = f"{size:,.9f}".partition(".")
    return f"{'-' if amount < 0 else ''}${whole}.{decimals.rstrip('0'):0<2}"
