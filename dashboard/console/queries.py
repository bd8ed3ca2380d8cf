"""What the operator sees of an organisation."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from accounts.actors import OPERATOR
from accounts.models import Organisation
from billing.models import Charge
from core.clock import start_of_month
from core.paging import DEFAULT_PAGE_SIZE, Page
from core.refusals import InvalidRequest
from limits.catalogue import CONCURRENCY, LIMITS
from limits.models import LimitRequest
from limits.queries import Stop, stops

LEDGER_COLUMNS = (
    "id", "started_at", "ended_at", "meter", "billable", "cause", "cause_id", "project", "key_name", "tool",
    "amount_nanos", "unpriced",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Product:
    name: str
    live: int
    stop: Stop | None


@dataclass(frozen=True, slots=True)
class Glance:
    slug: str
    name: str
    spent_nanos: int
    held_nanos: int
    products: list[Product]

    @property
    def live(self) -> int:
        return sum(product.live for product in self.products)


def glance(org: Organisation, now: datetime) -> Glance:
    """`org` and `now` come from `writer.read`."""
    # The total is of the month of its last write, which for an idle organisation is a past one.
    spent_nanos = org.month_nanos if org.clock >= start_of_month(now) else 0
    stopped = {stop.product: stop for stop in stops(org)}
    products = [
        Product(name, getattr(org, counter), stopped.get(name)) for name, (_, counter) in CONCURRENCY.items()
    ]
    return OPERATOR.shown(Glance(org.slug, org.name, spent_nanos, org.held_nanos, products))


def with_present_value(asked: LimitRequest) -> dict[str, Any]:
    limit = LIMITS[asked.limit]
    return {"asked": asked, "label": limit.label, "present": limit.of(asked.org)}


def ledger_page(org_id: int, cursor: str) -> Page[dict[str, Any]]:
    """In the order of the ledger's one index, by time. By id, each page would sort all of it."""
    rows = Charge.of(org_id)
    if cursor:
        last = rows.filter(pk=cursor).first()
        if last is None:
            raise InvalidRequest({"cursor": "Give the `next` of an earlier page."})
        rows = rows.filter(started_at__lte=last.started_at).exclude(
            started_at=last.started_at, pk__gte=last.pk
        )
    found = list(rows.order_by("-started_at", "-pk").values(*LEDGER_COLUMNS)[: DEFAULT_PAGE_SIZE + 1])
    shown = found[:DEFAULT_PAGE_SIZE]
    return Page(OPERATOR.shown(shown), shown[-1]["id"] if len(found) > len(shown) else None)
