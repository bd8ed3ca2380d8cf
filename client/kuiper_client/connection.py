"""Blocking I/O, and nothing else: what is sent and what an answer means are in `wire` and `steps`."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, Self, cast

import httpx

from kuiper_client.errors import KuiperError, Unreachable
from kuiper_client.resources import Item, Page
from kuiper_client.steps import Attempt, InTurn, Patience, Pause, Steps
from kuiper_client.transport import HTTP_FAILURES, Transport
from kuiper_client.wire import Answer, Download, Listing, Request


class Connection(Transport[httpx.Client]):
    """Threads may share one."""

    _http_class = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        request: Request[Answer],
        *,
        timeout: float | None = None,
        retries: int | None = None,
        max_wait: float | None = None,
    ) -> Answer:
        usual = self._patience
        patience = Patience(
            usual.timeout if timeout is None else timeout,
            usual.retries if retries is None else retries,
            usual.max_wait if max_wait is None else max_wait,
        )
        return self._run(patience.send(request))

    def collect(self, listing: Listing[Item], at_most: int | None = None) -> Page[Item]:
        return self._run(self._patience.collect(listing, at_most))

    def download(self, file: Download) -> Iterator[bytes]:
        """Raises `Unreachable`, even after some pieces, unless all of it arrives."""
        failure = f"Can't reach Kuiper at {self.url}"
        try:
            with self._http.stream(
                "GET", self.url + file.request.target(), timeout=self._patience.timeout
            ) as response:
                if not file.is_coming(response.status_code, response.headers):
                    file.refuse(self.url, response.status_code, response.headers, response.read())
                failure = f"The download from {self.url} broke off before its end"
                yield from response.iter_bytes()
        except HTTP_FAILURES as error:
            raise Unreachable(f"{failure}: {error}") from error

    def _run(self, steps: Steps[Answer], turn: "threading.Lock | None" = None) -> Answer:
        resume: Callable[[Any], Attempt | Pause | InTurn] = steps.send
        outcome: Any = None
        while True:
            try:
                step = resume(outcome)
            except StopIteration as finished:
                return cast(Answer, finished.value)
            try:
                resume, outcome = steps.send, self._take(step, turn)
            except KuiperError as error:
                resume, outcome = steps.throw, error

    def _take(self, step: Attempt | Pause | InTurn, turn: "threading.Lock | None") -> Any:
        if isinstance(step, Pause):
            return time.sleep(step.seconds)
        if isinstance(step, InTurn):
            with turn or nullcontext():
                return self._run(step.steps)
        with self._reaching():
            response = self._http.send(self._built(step))
        return self._answer(step, response)
