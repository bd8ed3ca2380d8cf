"""Which invoice a charge belongs to. That is known when it is made, so the ledger never changes."""

from datetime import UTC, datetime, timedelta
from functools import cache

from core.clock import start_of_month

# By then every session's hour that began in the old month has ended, and been charged.
CLOSING_DELAY = timedelta(hours=1, minutes=10)


def name(instant: datetime) -> str:
    """`2027-01`"""
    return f"{instant.year}-{instant.month:02}"


def start(month: str) -> datetime:
    return datetime(int(month[:4]), int(month[5:]), 1, tzinfo=UTC)


def in_words(month: str) -> str:
    return f"{start(month):%B %Y}"


@cache
def closes_at(month: str) -> datetime:
    return start_of_month(start(month), 1) + CLOSING_DELAY


def invoice_month(started_at: datetime, now: datetime) -> str:
    """Its own month or, if that has closed, the earliest that hasn't."""
    return name(max(started_at, now - CLOSING_DELAY))
