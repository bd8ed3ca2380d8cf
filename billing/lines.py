"""A month's bill, line by line. It is made from the daily totals, so it never reads the whole ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from billing import months
from billing.meters import meter_charged, versions_for
from billing.models import ADJUSTED, Charge, DailyTotal, read_terms
from core.money import CENT, add_exactly


@dataclass(frozen=True, slots=True)
class Line:
    description: str
    # In which the usage happened. It is before the invoice's own for usage that arrived late.
    month: str
    project: str | None
    meter: str
    unit: str | None
    # A decimal. These three are None where the amount was stated rather than worked out.
    quantity: str | None
    price_nanos: int | None
    per: int | None
    # What its charges add up to, and its share of the total in whole cents.
    exact_nanos: int
    amount_nanos: int = 0
    # An adjustment has a line to itself.
    charge_id: str | None = None


def lines_of(org_id: int, invoice_month: str, now: datetime) -> list[Line]:
    lines = [*_usage(org_id, invoice_month, now), *_adjustments(org_id, invoice_month)]
    shares = share_in_cents([line.exact_nanos for line in lines])
    return [replace(line, amount_nanos=share) for line, share in zip(lines, shares, strict=True)]


def round_to_cents(nanos: int) -> int:
    """Half up, and a credit as its opposite would be."""
    return (abs(nanos) + CENT // 2) // CENT * CENT * (-1 if nanos < 0 else 1)


def share_in_cents(exact: Sequence[int]) -> list[int]:
    """Whole cents that add up to the rounded total, by largest remainder."""
    shares = [nanos - nanos % CENT for nanos in exact]
    spare_cents = (round_to_cents(sum(exact)) - sum(shares)) // CENT
    for position in sorted(range(len(exact)), key=lambda position: -(exact[position] % CENT))[:spare_cents]:
        shares[position] += CENT
    return shares


def _usage(org_id: int, invoice_month: str, now: datetime) -> Iterator[Line]:
    nanos: dict[tuple[str, str, str, str], int] = defaultdict(int)
    quantities: dict[tuple[str, str, str, str], Decimal] = defaultdict(Decimal)
    totals = DailyTotal.of(org_id).filter(invoice_month=invoice_month).exclude(terms=ADJUSTED)
    for total in totals.iterator():
        line = (total.day.isoformat()[:7], total.project, total.meter, total.terms)
        nanos[line] += total.amount_nanos
        quantities[line] = add_exactly(quantities[line], total.quantity)
    versions = versions_for(org_id)
    for line in sorted(nanos, key=lambda line: (line[0] != invoice_month, line)):
        month, project, meter, terms = line
        price_nanos, per = read_terms(terms)
        charged = meter_charged(meter, price_nanos, per or 1, versions, now)
        late = f", late usage from {months.in_words(month)}" if month != invoice_month else ""
        yield Line(
            description=f"{meter}{f' in {project}' if project else ''}{late}",
            month=month,
            project=project or None,
            meter=meter,
            unit=charged.unit if charged and per else None,
            quantity=_plain(quantities[line]) if per else None,
            price_nanos=price_nanos,
            per=per,
            exact_nanos=nanos[line],
        )


def _adjustments(org_id: int, invoice_month: str) -> Iterator[Line]:
    charges = Charge.of(org_id).filter(cause=Charge.Cause.ADJUSTMENT, invoice_month=invoice_month)
    for charge in charges.order_by("id"):
        yield Line(
            description=f"Adjustment: {charge.reason}",
            month=months.name(charge.started_at),
            project=charge.project or None,
            meter=charge.meter,
            unit=None,
            quantity=None,
            price_nanos=None,
            per=None,
            exact_nanos=charge.amount_nanos,
            charge_id=charge.id,
        )


def _plain(quantity: Decimal) -> str:
    whole, _, decimals = f"{quantity:f}".partition(".")
    return f"{whole}.{decimals}".rstrip("0").rstrip(".")
