"""What each of the server's processes runs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.wsgi import get_wsgi_application
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.http import HttpResponse

from kuiper.celery import start_beat_thread

_this_thread = threading.local()


def load(host: str) -> Callable[..., Any]:
    """Called after the fork, so every thread and connection that it leads to is this process's own."""
    application = get_wsgi_application()
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, host]
    connection_created.connect(_close_with_thread)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if not settings.REDIS_URL:
        # Here rather than in the parent, so that sweeps wait in the same queue as requests.
        start_beat_thread()
    return partial(_answer_whole, application)


def _answer_whole(application: WSGIHandler, environ: Any, start_response: Any) -> Any:
    """Granian sends a list in one piece and with its length, and anything else in chunks."""
    response = application(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    with closing(response):
        return [response.content]


class _Closer:
    def __init__(self, close: Callable[[], None]) -> None:
        self._close = close

    def __del__(self) -> None:
        self._close()


def _close_with_thread(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Granian ends idle threads, whose connections would pile up until a full garbage collection."""
    _this_thread.closer = _Closer(connection.connection.close)


def _stop_with_parent() -> None:
    """A parent that is killed outright can't stop us, and we would keep its port and its database."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
