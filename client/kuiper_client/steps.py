"""Work that needs I/O, written once for both clients.

It is a generator that yields what it needs done. A connection does that, blocking or awaiting, and sends the
answer back in, or throws the failure in.
"""

import random
import uuid
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, cast

from kuiper_client.errors import BadUsage, KuiperError, RateLimited, Unavailable, Unreachable
from kuiper_client.resources import Item, Page
from kuiper_client.wire import Answer, Listing, Request

TIMEOUT_SECONDS = 30
BRISK_TIMEOUT_SECONDS = 10
RETRIES = 3
MAX_WAIT_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class Attempt:
    request: Request[Any]
    headers: dict[str, str]
    timeout: float


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class InTurn:
    """Steps to take while holding the lock that the work was started with."""

    steps: "Steps[Any]"


Steps = Generator[Attempt | Pause | InTurn, Any, Answer]


@dataclass(frozen=True)
class Patience:
    timeout: float = TIMEOUT_SECONDS
    retries: int = RETRIES
    max_wait: float = MAX_WAIT_SECONDS

    def __post_init__(self) -> None:
        if not (self.timeout > 0 and self.retries >= 0 and self.max_wait >= 0):
            raise BadUsage("timeout must be above zero, and retries and max_wait zero or more.")

    def brisk(self) -> "Patience":
        """For heartbeats and reports, which other work waits behind."""
        return replace(self, timeout=min(self.timeout, BRISK_TIMEOUT_SECONDS))

    def send(self, request: Request[Answer]) -> Steps[Answer]:
        headers = request.headers()
        if request.method == "POST":
            headers["Idempotency-Key"] = str(uuid.uuid4())
        retried = 0
        while True:
            try:
                return cast(Answer, (yield Attempt(request, headers, self.timeout)))
            except KuiperError as error:
                seconds = self._pause_after(error, retried)
                if seconds is None:
                    raise
            yield Pause(seconds)
            retried += 1

    def collect(self, listing: Listing[Item], at_most: int | None = None) -> Steps[Page[Item]]:
        found: Page[Item] | None = None
        while request := listing.following(found, at_most):
            found = yield from self.send(request)
        return found or Page([], None)

    def _pause_after(self, error: KuiperError, retried: int) -> float | None:
        may_pass = isinstance(error, RateLimited | Unavailable) or (
            isinstance(error, Unreachable) and error.may_pass
        )
        asked = error.retry_after or 0
        if not may_pass or retried >= self.retries or asked > self.max_wait:
            return None
        # At random, so that clients that failed together don't come back together.
        backoff = FIRST_PAUSE_SECONDS * 2.0 ** min(retried, 10) * random.uniform(0.75, 1.25)
        return min(max(asked, backoff), self.max_wait)
