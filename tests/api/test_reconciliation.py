"""Whatever happens over some months, the Usage report and page, the exports and the invoices agree."""

import random
from collections import Counter
from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest

from billing import charges, months
from core.clock import now, rfc3339, start_of_month
from kuiper_client.amounts import format_dollars
from tests.support.exports import exported, total
from tests.support.pages import Person

ALWAYS = {"from": "2026-01-01", "to": "2030-01-01"}
ORG = "/v1/operator/orgs/acme"


class Run:
    def __init__(self, seed, acme, operator, clock):
        self.random, self.operator, self.clock = random.Random(seed), operator, clock
        acme.owner.create("/v1/projects", slug="vega")
        self.keys = [acme.key, acme.new_key(project="vega")]
        # Moments at which sessions ran, for ranges that cut them.
        self.moments = []

    def step(self):
        steps = [self.call, self.session, self.late_event, self.new_price, self.adjustment, self.jump]
        self.random.choice(steps)()

    def money(self):
        return f"{Decimal(self.random.randint(1, 10**9)).scaleb(-9):f}"

    def call(self):
        key = self.random.choice(self.keys)
        key.spend(self.money(), client="bot")
        key.create("/v1/calls", meter="quick_action")

    def session(self):
        timeout = self.random.randint(60, 9000)
        self.random.choice(self.keys).start(self.random.choice(["browser", "sandbox"]), timeout)
        self.moments.append(now() + timedelta(milliseconds=self.random.randrange(timeout * 1000)))

    def late_event(self):
        time = rfc3339(now() - timedelta(hours=self.random.randrange(60 * 24)))
        event = {"id": self.money(), "meter": "proxy", "quantity": self.random.randint(1, 10**8)}
        self.operator.post(f"{ORG}/usage", events=[event | {"time": time, "project": "vega"}])

    def new_price(self):
        meter = self.random.choice(["browser", "quick_action", "proxy"])
        self.operator.put(f"{ORG}/meters/{meter}", price=self.money(), billable=self.random.random() < 0.8)

    def adjustment(self):
        amount, about = (
            self.random.choice(["", "-"]) + self.money(),
            self.random.choice([{}, {"meter": "llm"}]),
        )
        self.operator.create(f"{ORG}/adjustments", amount=amount, reason="A correction", **about)

    def jump(self):
        """Often to around the month's end, or its closing."""
        near_the_end = start_of_month(now(), 1) + timedelta(minutes=self.random.choice([-40, 0, 30, 69, 70]))
        soon = now() + timedelta(milliseconds=self.random.randrange(3 * 3_600_000))
        self.clock.set(rfc3339(self.random.choice([near_the_end, soon])))


@pytest.mark.parametrize("seed", range(4))
def test_usage_exports_and_invoices_reconcile(acme, operator, clock, monkeypatch, settings, seed):
    settings.SESSION_COOKIE_AGE = 10**9
    owner = Person(acme, "owner")
    # So that a few dozen charges take many queries.
    monkeypatch.setattr(charges, "ROWS_PER_QUERY", 5)
    monkeypatch.setattr(charges, "ROWS_SEARCHED_PER_QUERY", 12)
    run = Run(seed, acme, operator, clock)
    for _ in range(60):
        run.step()
    # Past any closing that is pending, so that one month alone is open.
    clock.set(rfc3339(max(now(), start_of_month(now()) + months.CLOSING_DELAY)))
    ledger = exported(acme.owner, **ALWAYS)

    cuts = [sorted(map(rfc3339, run.random.sample(run.moments, 2))) for _ in range(3)]
    narrowed = [ALWAYS | only for only in ({}, {"project": "vega"}, {"meter": "browser"}, {"client": "Bot"})]
    for asked in [{}, *narrowed, *({"from": start, "to": end} for start, end in cuts)]:
        report, focus = acme.usage(**asked), exported(acme.owner, format="focus", **asked)
        assert (
            total(exported(acme.owner, **asked)) == total(focus, "EffectiveCost") == Decimal(report["total"])
        )
        assert total(focus, "BilledCost") == Decimal(report["billable"])

    for month in {row["start_utc"][:7] for row in ledger}:
        spent = total(row for row in ledger if row["start_utc"].startswith(month))
        assert owner.open(f"usage?month={month}").one(id="total").text == format_dollars(spent)

    invoices, so_far = acme.owner.list("/v1/invoices"), acme.owner.get("/v1/bill")
    assert invoices
    billed = [exported(acme.owner, invoice=invoice["id"]) for invoice in invoices]
    billed.append([row for row in ledger if row["invoice_month"] == so_far["month"]])
    for bill, rows in zip([*invoices, so_far], billed, strict=True):
        assert total(rows) == total(bill["lines"], "exactAmount")
        rounded = Decimal(total(rows)).quantize(Decimal("0.01"), ROUND_HALF_UP)
        assert total(bill["lines"], "amount") == Decimal(bill["total"]) == rounded
        assert {row["invoice_id"] for row in rows} <= {bill.get("id", "")}
    times_billed = Counter(row["id"] for rows in billed for row in rows)
    assert times_billed == {row["id"]: 1 for row in ledger if row["billable"] == "true"}
