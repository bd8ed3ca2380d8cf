"""Neither an admission nor the Usage page reads the whole ledger."""

from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure, interleaved
from benchmarks.load import Request
from benchmarks.sites import POSTGRESQL, SQLITE, Bench, Site
from benchmarks.tenants import Tenant

MANY = 1_000_000


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(SQLITE, 2) as sites:
        many, few = _latencies(bench, [tenant.call for tenant in _tenants(sites, MANY, 1000)])
        yield Figure("SQLite: a call, 1,000,000 charges against 1,000", "ms", many, few, at_most=1.2)

    with bench.sites(POSTGRESQL, 3) as sites:
        tenants = _tenants(sites, MANY, 100_000, 1000)
        many, some = _latencies(bench, [tenant.usage_page() for tenant in tenants[:2]])
        yield Figure("PostgreSQL: Usage page, 1,000,000 charges against 100,000", "ms", many, some, 1.2)
        many, some, few = _latencies(bench, [tenant.call for tenant in tenants])
        yield Figure("PostgreSQL: a call, 1,000,000 charges against 1,000", "ms", many, few, at_most=1.2)
        yield Figure("PostgreSQL: a call, 1,000,000 charges against 100,000", "ms", many, some, at_most=1.2)


def _tenants(sites: list[Site], *counts: int) -> list[Tenant]:
    return [Tenant(site).with_charges(n).with_seven_budgets() for site, n in zip(sites, counts, strict=True)]


def _latencies(bench: Bench, requests: list[Request]) -> list[list[float]]:
    return interleaved(bench.rounds, *(partial(request.latency_ms, bench.seconds) for request in requests))
