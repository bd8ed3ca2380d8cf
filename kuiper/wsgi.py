"""What each of the server's processes runs."""

import multiprocessing
import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.http import HttpResponse

from activity.courier import start_courier_thread
from kuiper.celery import start_beat_thread

MAX_DISCARDED_MIB = 64

_this_thread = threading.local()


def load(host: str) -> Callable[..., Any]:
    """Called after the fork, so every thread and connection that it leads to is this process's own."""
    application = get_wsgi_application()
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, host]
    connection_created.connect(_close_with_thread)
    request_started.connect(_forget_lost_connection)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if not settings.REDIS_URL:
        # Here rather than in the parent, so that sweeps wait in the same queue as requests.
        start_beat_thread()
        start_courier_thread()
    return partial(_answer_whole, application)


def _answer_whole(application: Callable[..., Any], environ: Any, start_response: Any) -> Any:
    """Granian sends a list in one piece and with its length, and anything else in chunks."""
    head: list[Any] = []
    response = application(environ, lambda *status_and_headers: head.extend(status_and_headers))
    status, headers = head
    if not isinstance(response, HttpResponse):
        start_response(status, headers)
        return response
    with closing(response):
        if response.status_code == 413:
            start_response(status, [*headers, ("Content-Length", str(len(response.content)))])
            return _answer_then_discard(response.content, environ["wsgi.input"])
        start_response(status, headers)
        return [response.content]


def _answer_then_discard(answer: bytes, body: Any) -> Iterator[bytes]:
    """Many clients read nothing until they have sent everything, and would see only a broken pipe."""
    yield answer
    with suppress(OSError):
        for _ in range(MAX_DISCARDED_MIB):
            if not body.read(1024 * 1024):
                return


class _Closer:
    def __init__(self, close: Callable[[], None]) -> None:
        self._close = close

    def __del__(self) -> None:
        self._close()


def _close_with_thread(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Granian ends idle threads, whose connections would pile up until a full garbage collection."""
    _this_thread.closer = _Closer(connection.connection.close)


def _forget_lost_connection(**_: Any) -> None:
    """After PostgreSQL restarts, each thread would otherwise refuse one more request, however much later.

    An idle connection has something to read only once it has been ended. Unlike CONN_HEALTH_CHECKS,
    looking costs no round trip.
    """
    database = connections["default"]
    if database.vendor == "postgresql" and database.connection and not database.connection.closed:
        watch = select.poll()
        watch.register(database.connection.fileno(), select.POLLIN)
        if watch.poll(0):
            database.close()


def _stop_with_parent() -> None:
    """A parent that is killed outright can't stop us, and we would keep its port and its database."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
