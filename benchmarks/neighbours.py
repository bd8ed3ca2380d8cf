"""One organisation's flood must not hold up another."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.calls import CLIENTS
from benchmarks.figures import Figure
from benchmarks.sites import POSTGRESQL, Bench
from benchmarks.tenants import Tenant


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(POSTGRESQL) as [site], ThreadPoolExecutor(1) as pool:
        quiet, flooding = (Tenant(site, slug).with_seven_budgets().call for slug in ("quiet", "flooding"))
        flooding.load(CLIENTS, bench.seconds)
        # Three times as long, since a 99th percentile needs more requests than a median.
        seconds = 3 * bench.seconds
        p99s, medians = [], []
        for _ in range(bench.rounds):
            flood = pool.submit(flooding.load, CLIENTS, seconds)
            p99s.append(quiet.load(1, seconds).p99_ms)
            medians.append(flood.result().median_ms)
        yield Figure("PostgreSQL: a quiet tenant's p99 against a flood's median", "ms", p99s, medians, 1)
