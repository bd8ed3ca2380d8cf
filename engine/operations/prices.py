"""A meter's terms from now on. Each change is a new version, so the past keeps its prices."""

from dataclasses import asdict, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounts.actors import Actor, Power
from billing.meters import ADJUSTMENT_METER, Meter, meter_at
from billing.models import MeterVersion
from core import clock
from core.money import MAX_CHARGE_NANOS, cost_of, display, to_text
from core.refusals import InvalidRequest
from core.validators import validate_slug
from engine.books import Books


def set_common_meter(actor: Actor, key: str, **terms: Any) -> Meter:
    """For each organisation without a version of its own. A term that is left out keeps its value."""
    actor.require(Power.OPERATE)
    with transaction.atomic():
        versions = list(MeterVersion.objects.filter(org=None, key=key))
        now = max([clock.now(), *(version.effective_at for version in versions)])
        return _keep(_changed(key, meter_at(key, versions, now), terms), None, now)


def set_own_meter(books: Books, actor: Actor, key: str, **terms: Any) -> Meter:
    """From then on, changes to the common meter pass this organisation by."""
    actor.require(Power.OPERATE)
    meter = _keep(_changed(key, books.meter(key), terms), books.org.id, books.now)
    books.forget_meters()
    price = None if meter.price_nanos is None else to_text(meter.price_nanos)
    books.log("meter.changed", actor, meter=key, price=price, per=meter.per, unit=meter.unit)
    return meter


def _changed(key: str, old: Meter | None, terms: dict[str, Any]) -> Meter:
    if key == ADJUSTMENT_METER:
        raise InvalidRequest({"": f"The name {key} is kept for adjustments that name no meter."})
    try:
        validate_slug(key)
    except ValidationError as error:
        raise InvalidRequest({"key": error.messages[0]}) from None
    base = old or Meter(key, "other", "unit", None, 1, billable=terms.get("price_nanos") is not None)
    new = replace(base, **terms)
    if new.unit.lower() in ("second", "seconds"):
        new = replace(new, unit="second")
    if base.is_for_sessions:
        # Live sessions renew on it.
        kept = {"price": new.priced, "unit": new.unit == base.unit, "product": new.product == base.product}
        fault = "Sessions run on this meter, so it keeps its unit, its product and some price."
        if faults := {field: fault for field, is_kept in kept.items() if not is_kept}:
            raise InvalidRequest(faults)
    if new.is_for_sessions and cost_of(Decimal(3600), new.price_nanos or 0, new.per) > MAX_CHARGE_NANOS:
        raise InvalidRequest({"price": f"An hour can cost at most {display(MAX_CHARGE_NANOS)}."})
    return new


def _keep(meter: Meter, org_id: int | None, now: datetime) -> Meter:
    MeterVersion.objects.create(org_id=org_id, effective_at=now, **asdict(meter))
    return meter
