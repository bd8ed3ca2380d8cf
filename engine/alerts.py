"""Recording a budget's alerts, each once a window, and raising its banner."""

from typing import Any

from accounts.actors import SYSTEM
from budgets import rules
from budgets.models import Budget
from core.clock import HOUR, rfc3339
from core.money import to_text
from engine.books import Books


def about(budget: Budget) -> dict[str, Any]:
    """What every log entry about a budget says of it."""
    return {
        "budgetId": budget.id,
        "scope": budget.scope,
        "target": budget.target or None,
        "targetName": budget.target_name or None,
        "project": budget.target if budget.scope == "project" else None,
        "period": budget.period,
        "action": budget.action,
    }


def record_thresholds(books: Books) -> None:
    """Runs after each operation, on the budgets that it touched."""
    while books.touched:
        _, budget = books.touched.popitem()
        rules.drop_ended_counters(budget, books.now)
        if not budget.notify_at:
            continue
        counter = rules.counter_in(budget, rules.current_window(budget, books.now))
        for percent in rules.newly_reached(budget, counter):
            counter["notified"].append(percent)
            books.rows.save(budget, ("counters",))
            _log(books, "budget.threshold", budget, percent=percent)
            if not counter["refusing"]:
                _raise_banner(books, budget, percent)


def record_block(books: Books, budget: Budget) -> None:
    counter = rules.stored_counter(budget, rules.current_window(budget, books.now))
    if counter["refusing"]:
        return
    if not counter["blocked"]:
        _log(books, "budget.blocked", budget)
    # After a raise the banner comes back with the next refusal, though the log has said it once.
    counter["blocked"] = counter["refusing"] = True
    _raise_banner(books, budget, None)
    books.touch(budget)


def clear_banner(books: Books, budget: Budget) -> None:
    rules.stored_counter(budget, rules.current_window(budget, books.now))["refusing"] = False
    budget.alert_until = None


def _log(books: Books, type: str, budget: Budget, **data: Any) -> None:
    window = rules.current_window(budget, books.now)
    counter = rules.counter_in(budget, window)
    books.log(
        type,
        SYSTEM,
        **about(budget),
        limit=to_text(budget.limit_nanos + counter["extra"]),
        spent=to_text(counter["spent"]),
        held=to_text(counter["held"]),
        windowStart=rfc3339(window.start),
        windowEnd=rfc3339(window.end),
        **data,
    )


def _raise_banner(books: Books, budget: Budget, percent: int | None) -> None:
    budget.alert_id = books.new_id("alr")
    budget.alert_percent = percent
    budget.alert_at = books.now
    budget.alert_until = max(rules.current_window(budget, books.now).end, books.now + HOUR)
    books.rows.save(budget)
