import threading
from typing import TYPE_CHECKING

from kuiper_client import clock, routes
from kuiper_client.errors import KuiperError
from kuiper_client.resources import Session
from kuiper_client.steps import BRISK_TIMEOUT_SECONDS
from kuiper_client.supervision.vigil import Ending, Vigil

if TYPE_CHECKING:
    from kuiper_client.connection import Connection


class Heartbeats:
    """Beats in a thread, so that a server that hangs delays neither a signal nor the ending."""

    def __init__(self, connection: "Connection", session: Session) -> None:
        self._connection = connection
        self._vigil = Vigil(session, clock.now())
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, name="heartbeats", daemon=True).start()

    def ending(self) -> Ending | None:
        return self._vigil.ending(clock.now())

    def stop(self) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        request = routes.heartbeat(self._vigil.session.id)
        while not self._stopped.wait(self._vigil.pause(clock.now())):
            try:
                self._vigil.heard(
                    self._connection.send(request, timeout=BRISK_TIMEOUT_SECONDS, retries=0), clock.now()
                )
            except KuiperError as error:
                self._vigil.failed(error)
