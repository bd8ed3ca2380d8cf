"""Lengths of time as people type them."""

import re
from decimal import Decimal

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([a-z]+) *")


def parse_duration(typed: str) -> int:
    """Seconds from `90`, `45m`, `1.5h` or `1h 30m`. The ValueError's text is meant for the person."""
    text = typed.strip().lower()
    text += "s" if text.isdecimal() else ""
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{typed!r} is not a length of time. Write it like 90s, 45m or 1h30m.")
    seconds = sum(Decimal(number) * _UNITS[unit] for number, unit in parts)
    if seconds < 1 or seconds % 1:
        raise ValueError(f"{typed!r} should be a whole number of seconds, and at least one.")
    return int(seconds)
