"""Whether new work may start. Every check comes before any change, so a refusal takes nothing."""

from accounts.actors import Actor
from accounts.credentials import UNKNOWN_CREDENTIAL
from accounts.models import Key
from billing.meters import Meter
from billing.spenders import Spender
from billing.spreads import Spread
from budgets import rules
from budgets.models import Budget
from budgets.refusals import BudgetExceeded
from core.money import MAX_CHARGE_NANOS, MAX_MONTH_NANOS, display
from core.refusals import InvalidRequest, Unauthenticated
from engine import alerts
from engine.books import Books


def key_spender(books: Books, actor: Actor) -> Spender:
    """The key is read again under the lock, since it may have been deleted while the request waited."""
    key = books.rows.get(Key, actor.id)
    if key is None or key.deleted_at:
        raise Unauthenticated(UNKNOWN_CREDENTIAL)
    return Spender(key.project, key.id, key.name)


def known_meter(books: Books, key: str) -> Meter:
    meter = books.meter(key)
    if meter is None:
        raise InvalidRequest({"meter": f"There is no meter {key!r}. GET /v1/meters lists them."})
    return meter


def check_size(books: Books, nanos: int, field: str, freed_nanos: int = 0) -> None:
    if nanos > MAX_CHARGE_NANOS:
        raise InvalidRequest({field: f"One charge can be at most {display(MAX_CHARGE_NANOS)}."})
    if (
        nanos > freed_nanos
        and books.org.month_nanos + books.org.held_nanos + nanos - freed_nanos > MAX_MONTH_NANOS
    ):
        raise InvalidRequest({field: f"An organisation's month can be at most {display(MAX_MONTH_NANOS)}."})


def blocking_budgets(
    books: Books, spender: Spender, cost: Spread | None, price_nanos: int | None, *, record: bool = True
) -> list[rules.Shortfall]:
    """Each block budget that `cost` doesn't fit, with the fact recorded as its alert."""
    if price_nanos == 0:
        return []
    shortfalls = [
        shortfall
        for budget in books.budgets_on(spender.targets())
        if budget.action == Budget.Action.BLOCK and (shortfall := rules.shortfall(budget, cost, books.now))
    ]
    if record:
        for shortfall in shortfalls:
            alerts.record_block(books, shortfall.budget)
    return shortfalls


def check_budgets(
    books: Books,
    actor: Actor,
    spender: Spender,
    cost: Spread | None,
    price_nanos: int | None,
    what: str,
    *,
    dry_run: bool = False,
) -> None:
    if shortfalls := blocking_budgets(books, spender, cost, price_nanos, record=not dry_run):
        # Waiting for any other window to end wouldn't help. Among equals, the tightest.
        last = max(shortfalls, key=lambda shortfall: (shortfall.window.end, -shortfall.left_nanos))
        raise BudgetExceeded(last, actor, what, books.now)
