"""Charging and renewing sessions that all reach the end of an hour at once."""

from collections.abc import Iterator
from functools import partial

from benchmarks.calls import CLIENTS
from benchmarks.figures import Figure, interleaved
from benchmarks.sites import POSTGRESQL, Bench, Site
from benchmarks.tenants import Tenant

MANY, FEW = 10_000, 1000
# Each takes many seconds.
MOST_ROUNDS = 3


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(POSTGRESQL, 2) as sites:
        sweeps = [partial(_sweep, _tenant(site, n)) for site, n in zip(sites, (MANY, FEW), strict=True)]
        many, few, empty = interleaved(
            min(bench.rounds, MOST_ROUNDS), *sweeps, partial(sites[0].empty_view.rate, CLIENTS, bench.seconds)
        )
        yield Figure("PostgreSQL: sweeping 10,000 sessions against 1,000", "s", many, few, at_most=12)
        rates = [MANY / seconds for seconds in many]
        yield Figure("PostgreSQL: sessions swept against the empty view", "/s", rates, empty, at_least=0.4)


def _tenant(site: Site, sessions: int) -> Tenant:
    tenant = Tenant(site).with_seven_budgets()
    site.inside("start_sessions", tenant.slug, sessions)
    return tenant


def _sweep(tenant: Tenant) -> float:
    return float(tenant.site.inside("sweep_next_hour", tenant.slug))
