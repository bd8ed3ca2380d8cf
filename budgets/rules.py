"""What fits a budget and when it alerts. Plain functions of a budget's values and the time: no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict

from billing.spreads import Metered, Spread
from budgets.models import Budget
from budgets.windows import Window, window_at, windows_from


class Counter(TypedDict):
    """One window of one budget, in nano-dollars."""

    spent: int
    held: int
    # The part of `held` that is live sessions', which counts towards alerts.
    held_by_sessions: int
    extra: int
    notified: list[int]
    # Whether `budget.blocked` is in the log, and whether it has refused since its limit was last raised.
    blocked: bool
    refusing: bool


@dataclass(frozen=True, slots=True)
class Shortfall:
    """A window in which a cost doesn't fit."""

    budget: Budget
    window: Window
    # None for a call of unknown cost.
    required_nanos: int | None
    left_nanos: int
    reason: str


def current_window(budget: Budget, now: datetime) -> Window:
    return window_at(budget.period, budget.timezone, now)


def counter_in(budget: Budget, window: Window) -> Counter:
    """For reading only: a window that nothing has touched has no stored counter."""
    stored: Counter | None = budget.counters.get(window.key)
    return stored or Counter(
        spent=0, held=0, held_by_sessions=0, extra=0, notified=[], blocked=False, refusing=False
    )


def stored_counter(budget: Budget, window: Window) -> Counter:
    counter = budget.counters[window.key] = counter_in(budget, window)
    return counter


def drop_ended_counters(budget: Budget, now: datetime) -> None:
    current = current_window(budget, now).key
    # Keys have ten digits until the year 2286, so they sort as their numbers do.
    if budget.counters and min(budget.counters) < current:
        budget.counters = {key: kept for key, kept in budget.counters.items() if key >= current}


def parts(budget: Budget, spread: Spread, now: datetime) -> list[tuple[Window, int]]:
    """What `spread` adds to each of the budget's windows that hasn't ended."""
    windows = windows_from(budget.period, budget.timezone, now, spread.end)
    if isinstance(spread, Metered):
        edges_ms = [int(windows[0].key) * 1000, *(window.end_ms for window in windows)]
        return [(window, part) for window, part in zip(windows, spread.parts(edges_ms), strict=True) if part]
    found = []
    for window in windows:
        if part := spread.part(window.start, window.end):
            found.append((window, part))
    return found


def add_spent(budget: Budget, spread: Spread, now: datetime) -> None:
    for window, part in parts(budget, spread, now):
        stored_counter(budget, window)["spent"] += part


def add_held(budget: Budget, spread: Spread, now: datetime, sign: int = 1) -> None:
    is_a_sessions = isinstance(spread, Metered)
    for window, part in parts(budget, spread, now):
        counter = budget.counters.get(window.key) or stored_counter(budget, window)
        counter["held"] += sign * part
        if is_a_sessions:
            counter["held_by_sessions"] += sign * part


def least_left(budget: Budget, now: datetime, until: datetime) -> int:
    """In the tightest of its windows up to `until`. Negative where one is over its limit."""
    counters = (
        counter_in(budget, window) for window in windows_from(budget.period, budget.timezone, now, until)
    )
    return min(
        budget.limit_nanos + counter["extra"] - counter["spent"] - counter["held"] for counter in counters
    )


def shortfall(budget: Budget, cost: Spread | None, now: datetime) -> Shortfall | None:
    """The last window that `cost` doesn't fit. None as the cost means that it isn't known yet."""
    needs: Sequence[tuple[Window, int | None]]
    if cost is None:
        needs = [(current_window(budget, now), None)]
    else:
        needs = parts(budget, cost, now) or [(current_window(budget, now), 0)]
    for window, required in reversed(needs):
        counter = counter_in(budget, window)
        ceiling = budget.limit_nanos + counter["extra"]
        left = ceiling - counter["spent"] - counter["held"]
        # An unknown cost needs something to be left, however little.
        needed = 1 if required is None else required
        if needed > left:
            if (required or 0) > ceiling:
                reason = "too_large"
            else:
                reason = "held" if needed <= left + counter["held"] else "spent"
            return Shortfall(budget, window, required, max(0, left), reason)
    return None


def newly_reached(budget: Budget, counter: Counter) -> list[int]:
    """The alert percentages that are reached and not yet recorded."""
    used = counter["spent"] + counter["held_by_sessions"]
    ceiling = budget.limit_nanos + counter["extra"]
    return [
        percent
        for percent in budget.notify_at
        if used > 0 and used * 100 >= percent * ceiling and percent not in counter["notified"]
    ]


def state(budget: Budget, counter: Counter) -> str:
    used = counter["spent"] + counter["held"]
    ceiling = budget.limit_nanos + counter["extra"]
    if used >= ceiling:
        return "exceeded"
    return "warn" if budget.notify_at and used * 100 >= min(budget.notify_at) * ceiling else "ok"
