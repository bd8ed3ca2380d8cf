"""An export takes the same memory however long it is, and doesn't hold up admissions."""

import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx

from benchmarks.figures import Figure, interleaved
from benchmarks.load import TIMEOUT_SECONDS, BenchmarkFailed, Request
from benchmarks.memory import largest_mb, workers
from benchmarks.sites import POSTGRESQL, SQLITE, Bench
from benchmarks.tenants import Tenant

DATABASES = (SQLITE, POSTGRESQL)
MANY, SOME = 1_000_000, 100_000


def run(bench: Bench) -> Iterator[Figure]:
    for database in DATABASES:
        with bench.sites(database, 2) as sites:
            many, some = (
                Tenant(site).with_charges(count).with_seven_budgets()
                for site, count in zip(sites, (MANY, SOME), strict=True)
            )
            peaks = [_peak_mb(many, MANY)], [_peak_mb(some, SOME)]
            yield Figure(f"{database}: export's peak, 1,000,000 rows against 100,000", "MB", *peaks, 1.1)
            during, without = interleaved(
                bench.rounds,
                partial(_latency_during_export_ms, many, bench.seconds),
                partial(many.call.latency_ms, bench.seconds),
            )
            yield Figure(f"{database}: a call, during an export against without", "ms", during, without, 3)


def _peak_mb(tenant: Tenant, rows: int) -> float:
    assert tenant.site.server.child
    # Not their parent, which serves nothing, and is large enough to hide their growth.
    serving = workers(tenant.site.server.child.pid)
    peak, lines = 0.0, 0
    with closing(_chunks(tenant.export)) as chunks:
        for chunk in chunks:
            lines += chunk.count(b"\n")
            peak = max(peak, largest_mb(serving))
    if lines - 1 != rows:
        raise BenchmarkFailed(f"The export has {lines - 1:,} rows instead of {rows:,}.")
    return peak


def _latency_during_export_ms(tenant: Tenant, seconds: int) -> float:
    measured = threading.Event()
    with closing(_chunks(tenant.export)) as chunks, ThreadPoolExecutor(1) as pool:
        next(chunks)
        outlasted = pool.submit(lambda: any(measured.is_set() for _ in chunks))
        try:
            latency = tenant.call.latency_ms(seconds)
        finally:
            measured.set()
        if not outlasted.result():
            raise BenchmarkFailed("The export ended before the calls did. Use fewer --seconds.")
    return latency


def _chunks(export: Request) -> Generator[bytes, None, None]:
    with httpx.stream(
        "GET", export.url, headers=export.headers, timeout=TIMEOUT_SECONDS, trust_env=False
    ) as answer:
        yield from answer.raise_for_status().iter_bytes()
