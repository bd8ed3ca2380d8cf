"""What each of the server's processes runs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application


def load(host: str) -> Callable[..., Any]:
    """Called after the fork, so every thread and connection that it leads to is this process's own."""
    application = get_wsgi_application()
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, host]
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if not settings.REDIS_URL:
        from kuiper.celery import start_beat_thread

        # Here rather than in the parent, so that sweeps wait in the same queue as requests.
        start_beat_thread()
    return application


def _stop_with_parent() -> None:
    """A parent that is killed outright can't stop us, and we would keep its port and its database."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
