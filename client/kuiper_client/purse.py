"""A gateway's side of its leases: what it may spend in memory, and what it must tell Kuiper."""

import logging
import math
import os
import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from weakref import WeakSet

from kuiper_client import clock, spending
from kuiper_client.amounts import format_dollars
from kuiper_client.errors import (
    BadUsage,
    BudgetExceeded,
    ConcurrencyLimit,
    InvalidRequest,
    InvalidState,
    KuiperError,
    LeaseUnavailable,
    NotFound,
    Unavailable,
    Unreachable,
)
from kuiper_client.money import from_nanos, to_nanos
from kuiper_client.resources import LeaseState
from kuiper_client.spending import LeaseTerms
from kuiper_client.steps import InTurn, Patience, Steps

REPORT_SECONDS = 5
USABLE_SECONDS = 30

log = logging.getLogger("kuiper_client")


@dataclass(slots=True)
class Grant:
    """One lease. Its figures are running totals, in nano-dollars."""

    id: str
    granted: int = 0
    spent: int = 0
    reported: int = 0
    calls: int = 0
    # Spending this much brings the next report forward.
    low_at: float = math.inf
    usable_until: float = -math.inf
    # Nothing more is spent from it, so its totals are final.
    retired: bool = False


class Purse:
    """Has one lease at a time. Any thread may `take`; those that talk to Kuiper about it take turns."""

    def __init__(self, terms: LeaseTerms, patience: Patience, on_low: Callable[[], None]) -> None:
        self._terms, self._patience, self._on_low = terms, patience, on_low
        self._lock = threading.Lock()
        self._grant: Grant | None = None
        # Until then, a call that the lease can't cover goes straight to Kuiper.
        self._ask_after = -math.inf
        self._outage: tuple[float, KuiperError] | None = None
        self._open = self._inherited = False
        _purses.add(self)

    def take(self, nanos: int) -> bool:
        with self._lock:
            grant = self._grant
            if grant is None or grant.spent + nanos > grant.granted or clock.now() >= grant.usable_until:
                return False
            grant.spent += nanos
            grant.calls += 1
            if grant.spent >= grant.low_at:
                grant.low_at = math.inf
                self._on_low()
            return True

    def open(self) -> Steps[None]:
        yield InTurn(self._ask())
        self._open = True

    def cover(self, nanos: int) -> Steps[None]:
        """Pay what `take` couldn't: from a renewed lease, or else as an ordinary call."""
        if not self._open:
            raise BadUsage("A lease can be spent only inside its `with` block.")
        if not self._inherited and (yield InTurn(self._refill(nanos, clock.now()))):
            return
        call = spending.call(self._terms.meter, amount=from_nanos(nanos), **self._terms.tags)
        in_the_way = self._grant
        try:
            yield from self._patience.send(call)
        except BudgetExceeded as refusal:
            if refusal.reason != "held" or not (in_the_way or self._grant):
                raise
            yield InTurn(self._make_way())
            yield from self._patience.send(call)

    def pause(self) -> float:
        return REPORT_SECONDS

    def tend(self) -> Steps[None]:
        try:
            yield InTurn(self._renew())
        except KuiperError as error:
            log.warning("Couldn't renew a lease on the meter %s. %s", self._terms.meter, error)

    def close(self, raised: bool) -> Steps[None]:
        self._open = False
        if self._inherited:
            return
        try:
            yield InTurn(self._give_back())
        except KuiperError as error:
            grant = self._grant
            unreported = grant.spent - grant.reported if grant else 0
            note = f"A lease wasn't closed, and {_dollars(unreported)} of its spending may be uncharged."
            if unreported and not raised:
                error.add_note(note)
                raise
            log.warning("%s %s", note, error)

    def disown(self) -> None:
        """In a forked child. It takes no lease of its own, since it may never reach the end of the block."""
        self._lock, self._grant, self._inherited = threading.Lock(), None, True

    def _refill(self, nanos: int, waiting_since: float) -> Steps[bool]:
        if self.take(nanos):
            return True
        # Those who queued behind a failure share it, rather than each waiting out its own.
        if self._outage and self._outage[0] > waiting_since:
            raise copy(self._outage[1])
        if clock.now() < self._ask_after and not self._has_lapsed():
            return False
        try:
            yield from self._renew()
        except KuiperError as error:
            # Kuiper may have freed a lapsed lease, and would admit calls with money that is already spent.
            if isinstance(error, Unreachable | Unavailable) or self._has_lapsed():
                raise
        if self.take(nanos):
            return True
        if clock.now() >= self._ask_after:
            self._hold_off()
        return False

    def _renew(self) -> Steps[None]:
        try:
            if self._open and self._grant and not self._grant.retired:
                yield from self._report(self._grant)
            if self._open and self._grant and self._grant.retired:
                yield from self._give_back()
            if self._open and not self._grant and clock.now() >= self._ask_after:
                yield from self._ask()
        except (Unreachable, Unavailable) as error:
            self._outage = clock.now(), error
            raise

    def _ask(self) -> Steps[None]:
        sent = clock.now()
        try:
            state = yield from self._patience.send(spending.take_lease(self._terms))
        except (LeaseUnavailable, ConcurrencyLimit):
            self._hold_off()
        else:
            self._adopt(Grant(state.id), state, sent)

    def _report(self, grant: Grant) -> Steps[None]:
        with self._lock:
            spent, calls = grant.spent, grant.calls
        sent = clock.now()
        try:
            state = yield from self._patience.send(spending.report_lease(grant.id, spent, calls, final=False))
        except (InvalidRequest, InvalidState, NotFound):
            self._retire(grant)
            return
        grant.reported = spent
        if state.status == "open":
            self._adopt(grant, state, sent)
        else:
            self._retire(grant)

    def _give_back(self) -> Steps[None]:
        """Unless Kuiper refuses the total for good, a lease whose closing fails is kept for another try."""
        if grant := self._grant:
            self._retire(grant)
            request = spending.report_lease(grant.id, grant.spent, grant.calls, final=True)
            try:
                yield from self._patience.send(request)
            except (InvalidRequest, InvalidState, NotFound) as refusal:
                lost = _dollars(grant.spent - grant.reported)
                log.error("Kuiper refused a lease's last %s, which is uncharged. %s", lost, refusal)
            self._grant = None

    def _make_way(self) -> Steps[None]:
        self._hold_off()
        yield from self._give_back()

    def _adopt(self, grant: Grant, state: LeaseState, sent: float) -> None:
        with self._lock:
            grant.granted, grant.usable_until = to_nanos(state.granted), sent + USABLE_SECONDS
            grant.low_at = (grant.reported + grant.granted) // 2 + 1
            self._grant = grant

    def _retire(self, grant: Grant) -> None:
        with self._lock:
            grant.retired, grant.usable_until = True, -math.inf

    def _has_lapsed(self) -> bool:
        return self._grant is not None and clock.now() >= self._grant.usable_until

    def _hold_off(self) -> None:
        self._ask_after = clock.now() + REPORT_SECONDS


def _dollars(nanos: int) -> str:
    return format_dollars(from_nanos(nanos), exact=True)


_purses: WeakSet[Purse] = WeakSet()


def _disown_all() -> None:
    for purse in _purses:
        purse.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
