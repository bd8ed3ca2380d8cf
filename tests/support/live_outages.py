"""Ways in which a live site's database can't be written, each for the length of a block."""

import resource
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.live_processes import wait_until


@contextmanager
def sqlite_locked(site):
    """Another program has a write transaction open."""
    with closing(sqlite3.connect(site.database.path, timeout=30, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def sqlite_disk_full(site):
    """The server can write to no file, so a transaction fails as late as its commit."""
    pid = site.servers[0].child.pid
    workers = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    soft, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    for worker in workers:
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, hard))
    try:
        yield
    finally:
        for worker in workers:
            resource.prlimit(worker, resource.RLIMIT_FSIZE, (soft, hard))


def postgres_read_only(site):
    """As after a failover to a replica."""
    return _altered(site, "SET default_transaction_read_only = on", "RESET default_transaction_read_only")


def postgres_unreachable(site):
    return _altered(site, "ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true")


@contextmanager
def postgres_disk_full(site):
    """A transaction that adds a session fails at its commit, with everything else written."""
    with psycopg.connect(site.database.url, autocommit=True) as connection:
        connection.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
            "CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON metered_sessions_session "
            "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION no_room()"
        )
        try:
            yield
        finally:
            connection.execute("DROP FUNCTION no_room CASCADE")


@contextmanager
def _altered(site, change, undo):
    name = urlsplit(site.database.url).path.removeprefix("/")

    def alter(how):
        with psycopg.connect(site.database.server_url, autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} {how}")
            # Only new connections heed it.
            pids = connection.execute(
                "SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )
            left = "SELECT pid FROM pg_stat_activity WHERE pid = ANY(%s)"
            ending = [pid for pid, _ in pids]
            wait_until(lambda: not connection.execute(left, [ending]).fetchall(), "connections to end")

    alter(change)
    try:
        yield
    finally:
        alter(undo)
