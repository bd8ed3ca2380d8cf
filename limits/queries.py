from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from accounts.actors import Actor, Power
from accounts.models import Organisation
from limits import front_door
from limits.buckets import default_burst
from limits.catalogue import CONCURRENCY, LIMITS, STOPPABLE, create_bucket
from limits.models import LimitRequest


@dataclass(frozen=True, slots=True)
class LimitView:
    name: str
    label: str
    value: int
    # Live sessions, or the tokens that are out of a rate's bucket of `burst`. None for the timeout.
    used: int | None
    burst: int | None


@dataclass(frozen=True, slots=True)
class Stop:
    product: str
    reason: str
    since: datetime


def limits(org: Organisation, now: datetime) -> list[LimitView]:
    creates = create_bucket(org, now)
    used = {limit.name: getattr(org, counter) for limit, counter in CONCURRENCY.values()} | {
        "createsPerMinute": creates.burst - creates.tokens,
        "requestsPerMinute": front_door.used_by_keys(org.id, org.requests_per_minute),
    }
    bursts = {"createsPerMinute": creates.burst, "requestsPerMinute": default_burst(org.requests_per_minute)}
    return [
        LimitView(name, limit.label, limit.of(org), used.get(name), bursts.get(name))
        for name, limit in LIMITS.items()
    ]


def stops(org: Organisation) -> list[Stop]:
    return [
        Stop(product, stop["reason"], datetime.fromisoformat(stop["since"]))
        for product in STOPPABLE
        if (stop := org.stops.get(product))
    ]


def requests(actor: Actor) -> QuerySet[LimitRequest]:
    actor.require(Power.TAKE_PART)
    return LimitRequest.of(actor.org_id).select_related("org")


def all_requests(actor: Actor) -> QuerySet[LimitRequest]:
    actor.require(Power.OPERATE)
    return LimitRequest.across_tenants.select_related("org")
