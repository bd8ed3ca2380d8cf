"""The request limit: cheap, and ahead of the database. It lives in Redis, or else in this process."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from functools import cache, lru_cache

from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry
from throttled import MemoryStore, RedisStore, Throttled, per_min
from throttled.exceptions import StoreUnavailableError

from accounts.actors import Actor
from limits.buckets import default_burst
from limits.refusals import RateLimited

# What stops or reports spending has a ceiling of its own, this many times as high.
STOP_OR_REPORT_FACTOR = 20
REDIS_TIMEOUT_SECONDS = 0.25
REDIS_REST_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Allowance:
    """A bucket just after a request has tried it."""

    name: str
    per_minute: int
    remaining: int
    # Until the next token if this request was refused, else until the bucket is full.
    reset_seconds: int
    refused: bool

    def check(self) -> None:
        if self.refused:
            cause = f"This is over the limit of {self.per_minute:,} requests a minute."
            raise RateLimited(self.name, self.reset_seconds, cause)


def ordinary(actor: Actor, per_minute: int, cost: int = 1) -> Allowance:
    """An organisation's keys share a bucket. Each person has one, so no key can lock an owner out."""
    return _take("requestsPerMinute", f"org_{actor.org_id}" if actor.is_key else actor.id, per_minute, cost)


def stop_or_report(credential_id: str, per_minute: int) -> Allowance:
    return _take("reportsPerMinute", credential_id, per_minute * STOP_OR_REPORT_FACTOR, 1)


def used_by_keys(org_id: int, per_minute: int) -> int:
    """How many tokens are out of the keys' bucket."""
    allowance = ordinary(Actor("key", "", org_id=org_id), per_minute, cost=0)
    return default_burst(per_minute) - max(0, allowance.remaining)


class _Breaker:
    """Once Redis fails, one request in every few seconds tries it again, and the others don't wait."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self.resting_until: float | None = None

    def allows(self) -> bool:
        if self.resting_until is None:
            return True
        with self._mutex:
            if self.resting_until and time.monotonic() < self.resting_until:
                return False
            self.rest()
            return True

    def rest(self) -> None:
        self.resting_until = time.monotonic() + REDIS_REST_SECONDS


_breaker = _Breaker()


def _take(name: str, holder: str, per_minute: int, cost: int) -> Allowance:
    # The rate is part of the key, or a wait earned under a low limit would outlast its being raised.
    key = f"{settings.REDIS_KEY_PREFIX}:{name}:{holder}:{per_minute}"
    result = None
    if settings.REDIS_URL and _breaker.allows():
        try:
            result = _limiter(per_minute, settings.REDIS_URL).limit(key, cost)
            _breaker.resting_until = None
        except StoreUnavailableError as error:
            if _breaker.resting_until is None:
                logger.warning("Redis failed, so the request limit is kept in memory: %s", error.__cause__)
            _breaker.rest()
    result = result or _limiter(per_minute, "").limit(key, cost)
    seconds = result.state.retry_after if result.limited else result.state.reset_after
    return Allowance(name, per_minute, result.state.remaining, math.ceil(seconds), result.limited)


@lru_cache(maxsize=1024)
def _limiter(per_minute: int, redis_url: str) -> Throttled:
    quota = per_min(per_minute, burst=default_burst(per_minute))
    return Throttled(using="gcra", quota=quota, store=_store(redis_url))


@cache
def _store(redis_url: str) -> MemoryStore | RedisStore:
    if not redis_url:
        return MemoryStore(options={"MAX_SIZE": 100_000})
    options = {
        "SOCKET_TIMEOUT": REDIS_TIMEOUT_SECONDS,
        "SOCKET_CONNECT_TIMEOUT": REDIS_TIMEOUT_SECONDS,
        "CONNECTION_POOL_KWARGS": {"retry": Retry(NoBackoff(), 0)},
    }
    return RedisStore(redis_url, options)
