import threading
import time
from typing import TYPE_CHECKING

from kuiper_client import routes
from kuiper_client.errors import KuiperError
from kuiper_client.resources import Session
from kuiper_client.supervision.vigil import Ending, Vigil

if TYPE_CHECKING:
    from kuiper_client.connection import Connection

ANSWER_SECONDS = 10


def _now() -> float:
    # Where there is a boot clock, it also counts the time that a laptop spends asleep.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Heartbeats:
    """Beats in a thread, so that a server that hangs delays neither a signal nor the ending."""

    def __init__(self, connection: "Connection", session: Session) -> None:
        self._connection = connection
        self._vigil = Vigil(session, _now())
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, name="heartbeats", daemon=True).start()

    def ending(self) -> Ending | None:
        return self._vigil.ending(_now())

    def stop(self) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        request = routes.heartbeat(self._vigil.session.id)
        while not self._stopped.wait(self._vigil.pause(_now())):
            try:
                self._vigil.heard(self._connection.send(request, timeout=ANSWER_SECONDS), _now())
            except KuiperError as error:
                self._vigil.failed(error)
