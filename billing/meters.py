"""Meters and their prices at a given time."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q

from accounts.actors import Actor
from billing.models import MeterVersion
from core.money import to_nanos

SESSION_PRODUCTS = {"browser": "browsers", "sandbox": "sandboxes"}
PRODUCTS = ("browsers", "sandboxes", "other")
MAX_PER = 10**15
# What an adjustment that names no meter is put down to.
ADJUSTMENT_METER = "adjustment"


@dataclass(frozen=True, slots=True)
class Meter:
    key: str
    product: str
    unit: str
    price_nanos: int | None
    per: int
    billable: bool

    @property
    def priced(self) -> bool:
        return self.price_nanos is not None

    @property
    def is_for_sessions(self) -> bool:
        return self.priced and self.unit == "second" and self.product in SESSION_PRODUCTS.values()


# The prices until an operator sets others. Stored data relies on them, so they never change.
DEFAULT_METERS = {
    meter.key: meter
    for meter in [
        Meter("browser", "browsers", "second", to_nanos("0.12"), 3600, billable=True),
        Meter("sandbox", "sandboxes", "second", to_nanos("0.36"), 3600, billable=True),
        Meter("quick_action", "browsers", "action", to_nanos("0.01"), 1, billable=True),
        Meter("proxy", "other", "byte", to_nanos("10"), 1_000_000_000, billable=True),
        Meter("llm", "other", "call", None, 1, billable=False),
        Meter("tool", "other", "call", None, 1, billable=False),
        Meter("other", "other", "call", None, 1, billable=False),
    ]
}


def meter_at(key: str, versions: Iterable[MeterVersion], instant: datetime) -> Meter | None:
    """An organisation's own version beats the common one, and a later beats an earlier."""
    in_force = [version for version in versions if version.key == key and version.effective_at <= instant]
    if not in_force:
        return DEFAULT_METERS.get(key)
    latest = max(in_force, key=lambda version: (version.org_id is not None, version.effective_at, version.pk))
    return Meter(key, latest.product, latest.unit, latest.price_nanos, latest.per, latest.billable)


def meter_charged(
    key: str, price_nanos: int | None, per: int, versions: Sequence[MeterVersion], instant: datetime
) -> Meter | None:
    """As it last was with these terms. A charge keeps its price, but not the unit that the price was for."""
    alike = [version for version in versions if (version.price_nanos, version.per) == (price_nanos, per)]
    return meter_at(key, alike, instant) or meter_at(key, versions, instant)


def versions_for(org_id: int) -> list[MeterVersion]:
    return list(MeterVersion.objects.filter(Q(org=None) | Q(org_id=org_id)))


def price_list(org_id: int, now: datetime) -> list[Meter]:
    versions = versions_for(org_id)
    keys = sorted({*DEFAULT_METERS, *(version.key for version in versions)})
    return [meter for key in keys if (meter := meter_at(key, versions, now))]


def view(meter: Meter, actor: Actor) -> dict[str, Any]:
    """A key sees prices, as they are what it is charged."""
    return actor.shown(asdict(meter) | {"priced": meter.priced}, key_id=actor.id)
