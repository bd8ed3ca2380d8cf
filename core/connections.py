"""Lending a server's few database connections to its many threads.

A request that waits for its organisation holds a thread but no connection, so one organisation's queue
leaves room for the others. Django's own pool is for PostgreSQL alone, and while the database is down it
keeps each request waiting instead of failing it.
"""

import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.signals import request_finished, request_started
from django.db import OperationalError, close_old_connections, connections, reset_queries
from django.db.backends.base.base import BaseDatabaseWrapper


class _Lender:
    def __init__(self, most: int) -> None:
        self._create = connections.create_connection
        self._borrower = threading.local()
        self._free = threading.Semaphore(most)
        # The last one back goes out first, as its caches are the warmest.
        self._idle: list[BaseDatabaseWrapper] = []

    def enrol(self, **_: Any) -> None:
        self._borrower.serves_requests = True

    def lend(self, alias: str) -> BaseDatabaseWrapper:
        if not hasattr(self._borrower, "serves_requests"):
            # A background thread keeps a connection of its own.
            return self._create(alias)
        if not self._free.acquire(timeout=settings.LOCK_WAIT_SECONDS):
            raise OperationalError("Every database connection is in use.")
        try:
            database = self._idle.pop()
        except IndexError:
            database = self._create(alias)
            database.inc_thread_sharing()
        if _was_ended(database):
            database.close()
        self._borrower.database = database
        return database

    def take_back(self) -> None:
        database = getattr(self._borrower, "database", None)
        if database is None or database.in_atomic_block:
            return
        del connections[database.alias], self._borrower.database
        database.close_if_unusable_or_obsolete()
        self._idle.append(database)
        self._free.release()


_lender: _Lender | None = None


def share_among_threads(most: int) -> None:
    """From now on a thread borrows a connection when it first needs one, until its request ends."""
    global _lender
    _lender = _Lender(most)
    connections.create_connection = _lender.lend  # type: ignore[method-assign]
    # Django's own handlers look at every thread's connection twice a request; `take_back` does their work.
    request_started.disconnect(reset_queries)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    request_started.connect(_lender.enrol)
    request_finished.connect(give_back)


def give_back(**_: Any) -> None:
    """Before a long wait. It does nothing outside a server, or inside a transaction."""
    if _lender:
        _lender.take_back()


@contextmanager
def sqlite_waiting_at_most(seconds: float) -> Iterator[None]:
    """For its write lock, instead of the usual LOCK_WAIT_SECONDS."""
    database = connections["default"]
    if database.vendor != "sqlite":
        yield
        return
    database.ensure_connection()
    raw = database.connection
    raw.execute(f"PRAGMA busy_timeout = {max(1, int(seconds * 1000))}")
    try:
        yield
    finally:
        if database.connection is raw:
            raw.execute(f"PRAGMA busy_timeout = {int(settings.LOCK_WAIT_SECONDS * 1000)}")


def _was_ended(database: BaseDatabaseWrapper) -> bool:
    """An idle connection has something to read only once it is ended. Looking costs no round trip."""
    if database.vendor != "postgresql" or not database.connection or database.connection.closed:
        return False
    watch = select.poll()
    watch.register(database.connection.fileno(), select.POLLIN)
    return bool(watch.poll(0))
