"""Usage events in batches, against the empty view."""

from collections.abc import Iterator

from benchmarks.calls import CLIENTS
from benchmarks.figures import Figure, interleaved
from benchmarks.sites import POSTGRESQL, Bench
from benchmarks.tenants import Tenant

BATCH = 500
SENDERS = 4


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(POSTGRESQL) as [site]:
        batch = Tenant(site).with_seven_budgets().events(BATCH)
        events, empty = interleaved(
            bench.rounds,
            # Twice as long, since a run counts whole batches only.
            lambda: BATCH * batch.rate(SENDERS, 2 * bench.seconds),
            lambda: site.empty_view.rate(CLIENTS, bench.seconds),
        )
        yield Figure(
            f"PostgreSQL: events in {BATCH}s against the empty view", "/s", events, empty, at_least=4
        )
