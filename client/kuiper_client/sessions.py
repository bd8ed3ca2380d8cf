"""Sessions as context managers. When to beat and when to give up is in `supervision.vigil`."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kuiper_client import clock, routes
from kuiper_client.async_connection import AsyncConnection
from kuiper_client.background import InTask, InThread
from kuiper_client.connection import Connection
from kuiper_client.errors import BadUsage, KuiperError
from kuiper_client.resources import Session
from kuiper_client.steps import Patience, Steps
from kuiper_client.supervision.vigil import Ending, Vigil
from kuiper_client.wire import Request

log = logging.getLogger("kuiper_client")


def session_request(
    kind: str,
    *,
    timeout: int | None = None,
    idle_timeout: int | None = None,
    project: str | None = None,
    meter: str | None = None,
    metadata: dict[str, Any] | None = None,
) -> Request[Session]:
    return routes.create_session(
        kind,
        timeout_seconds=timeout,
        idle_timeout_seconds=idle_timeout,
        project=project,
        meter=meter,
        metadata=metadata,
    )


class Watch:
    def __init__(self, request: Request[Session], patience: Patience, on_end: Callable[[], None]) -> None:
        self._request, self._patience, self._on_end = request, patience, on_end
        self._vigil: Vigil | None = None
        self.ending: Ending | None = None

    @property
    def vigil(self) -> Vigil:
        if self._vigil is None:
            raise BadUsage("A session is started by its `with` block, and this one's hasn't begun.")
        return self._vigil

    def open(self) -> Steps[None]:
        self._vigil = Vigil((yield from self._patience.send(self._request)), clock.now())
        self._pid = os.getpid()

    def pause(self) -> float:
        return self.vigil.pause(clock.now())

    def tend(self) -> Steps[None]:
        if self.ending:
            return
        once = replace(self._patience.brisk(), retries=0)
        try:
            session = yield from once.send(routes.heartbeat(self.vigil.session.id))
        except KuiperError as error:
            self.vigil.failed(error)
        else:
            # The release may have overtaken this heartbeat.
            if not self.ending:
                self.vigil.heard(session, clock.now())
        self._notice_ending()

    def close(self, raised: bool) -> Steps[None]:
        if self._pid != os.getpid():
            return
        session_id, had_ended = self.vigil.session.id, self.ending is not None
        try:
            released = yield from self._patience.brisk().send(routes.release_session(session_id))
            self.vigil.heard(released, clock.now())
            self._notice_ending()
        except KuiperError as error:
            if not (raised or had_ended):
                raise
            log.warning("Couldn't release the session %s. %s", session_id, error)
        finally:
            self._on_end()

    def _notice_ending(self) -> None:
        self.ending = self.ending or self.vigil.ending(clock.now())
        if self.ending:
            self._on_end()


class _Watched:
    _watch: Watch

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def state(self) -> Session:
        """As Kuiper last described it."""
        return self._watch.vigil.session

    @property
    def ending(self) -> Ending | None:
        """Why it ended."""
        return self._watch.ending


class LiveSession(InThread, _Watched):
    def __init__(self, kuiper: Connection, request: Request[Session]) -> None:
        super().__init__(kuiper)
        self.ended = threading.Event()
        self._tended = self._watch = Watch(request, kuiper._patience, self.ended.set)


class AsyncLiveSession(InTask, _Watched):
    def __init__(self, kuiper: AsyncConnection, request: Request[Session]) -> None:
        super().__init__(kuiper)
        self.ended = asyncio.Event()
        self._tended = self._watch = Watch(request, kuiper._patience, self.ended.set)
