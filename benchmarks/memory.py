"""The resident memory of the largest server process under a long load. It reads Linux's /proc."""

import resource
from collections.abc import Iterator
from pathlib import Path

from benchmarks.calls import CLIENTS
from benchmarks.events import BATCH, SENDERS
from benchmarks.figures import Figure
from benchmarks.sites import POSTGRESQL, Bench
from benchmarks.tenants import Tenant

SAMPLES = 10
CEILING_MB = 150


def run(bench: Bench) -> Iterator[Figure]:
    with bench.sites(POSTGRESQL) as [site]:
        tenant = Tenant(site).with_seven_budgets()
        seconds = bench.memory_seconds // SAMPLES
        event_seconds = max(1, seconds // 10)
        assert site.server.child
        sizes = []
        for _ in range(SAMPLES):
            tenant.call.load(CLIENTS, max(1, seconds - event_seconds))
            tenant.events(BATCH).load(SENDERS, event_seconds)
            sizes.append(largest_mb(workers(site.server.child.pid)))
        largest = max(*sizes, largest_mb([site.server.child.pid]))
        yield Figure("PostgreSQL: a process at its largest", "MB", [largest], [CEILING_MB], at_most=1)
        # The first tenth is spent starting threads and opening connections.
        yield Figure("PostgreSQL: a worker at the end against early on", "MB", sizes[-1:], sizes[1:2], 1.05)


def workers(parent: int) -> list[int]:
    return [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]


def largest_mb(pids: list[int]) -> float:
    pages = max(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * resource.getpagesize() / 1e6
