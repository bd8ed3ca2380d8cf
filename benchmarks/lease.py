"""Spending from a lease, against the call that it saves and against its allowance of 10 µs."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.figures import Figure, interleaved
from benchmarks.sites import SQLITE, Bench
from benchmarks.tenants import CALL, Tenant
from kuiper_client import Kuiper

ALLOWANCE_MICROSECONDS = 10
# Fast enough to run the lease low every few seconds, so that top-ups are measured too.
AMOUNT = "0.000001"


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(SQLITE) as [site]:
        token = Tenant(site).with_seven_budgets().call.headers["Authorization"]
        with Kuiper(site.url, token) as kuiper, kuiper.lease(CALL["meter"]) as lease:
            spends, calls = interleaved(
                bench.rounds,
                partial(_microseconds, partial(lease.spend, AMOUNT), 1000, bench.seconds),
                partial(_microseconds, partial(kuiper.call, CALL["meter"], amount=AMOUNT), 1, bench.seconds),
            )
    allowance = [ALLOWANCE_MICROSECONDS] * len(spends)
    yield Figure("A spend from a lease against its allowance", "µs", spends, allowance, at_most=1)
    yield Figure("The client's call against a spend from a lease", "µs", calls, spends, at_least=100)


def _microseconds(work: Callable[[], object], batch: int, seconds: int) -> float:
    """The mean, so that reports and waits for a top-up count."""
    done, started = 0, time.perf_counter()
    while (taken := time.perf_counter() - started) < seconds:
        for _ in range(batch):
            work()
        done += batch
    return taken / done * 1e6
