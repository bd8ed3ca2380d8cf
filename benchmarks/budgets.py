"""An admission loads only the budgets that match it."""

from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure, interleaved
from benchmarks.sites import POSTGRESQL, SQLITE, Bench, Site
from benchmarks.tenants import Tenant


def run(bench: Bench) -> Iterator[Figure]:
    for database in (SQLITE, POSTGRESQL):
        with bench.sites(database, 2) as sites:
            calls = [_tenant(site, count).call for site, count in zip(sites, (10_000, 10), strict=True)]
            many, few = interleaved(bench.rounds, *(partial(c.latency_ms, bench.seconds) for c in calls))
            yield Figure(f"{database}: a call, 10,000 budgets against 10", "ms", many, few, at_most=1.2)


def _tenant(site: Site, budgets: int) -> Tenant:
    tenant = Tenant(site).with_seven_budgets()
    for scope, target in (("client", "other"), ("server", "other"), ("tool", "other__search")):
        tenant.add_budget(scope, target=target)
    site.inside("copy_tag_budgets", tenant.slug, budgets)
    return tenant
