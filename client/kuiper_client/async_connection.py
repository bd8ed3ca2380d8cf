"""`connection`, for asyncio."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Self, cast

import httpx

from kuiper_client.errors import KuiperError
from kuiper_client.steps import Attempt, InTurn, Pause, Steps
from kuiper_client.transport import Transport
from kuiper_client.wire import Answer, Request


class AsyncConnection(Transport[httpx.AsyncClient]):
    """The tasks of one event loop may share one."""

    _http_class = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await asyncio.gather(*self._finishing, return_exceptions=True)
        await self._http.aclose()

    async def send(self, request: Request[Answer]) -> Answer:
        return await self._run(self._patience.send(request))

    @cached_property
    def _finishing(self) -> set[asyncio.Task[Any]]:
        return set()

    async def _finish(self, steps: Steps[Answer], turn: asyncio.Lock | None = None) -> Answer:
        """Goes on even if the caller is cancelled, since it reports or frees money."""
        task = asyncio.create_task(self._run(steps, turn))
        self._finishing.add(task)
        task.add_done_callback(self._finishing.discard)
        return await asyncio.shield(task)

    async def _run(self, steps: Steps[Answer], turn: asyncio.Lock | None = None) -> Answer:
        resume: Callable[[Any], Attempt | Pause | InTurn] = steps.send
        outcome: Any = None
        while True:
            try:
                step = resume(outcome)
            except StopIteration as finished:
                return cast(Answer, finished.value)
            try:
                resume, outcome = steps.send, await self._take(step, turn)
            except KuiperError as error:
                resume, outcome = steps.throw, error

    async def _take(self, step: Attempt | Pause | InTurn, turn: asyncio.Lock | None) -> Any:
        if isinstance(step, Pause):
            return await asyncio.sleep(step.seconds)
        if isinstance(step, InTurn):
            async with turn or nullcontext():
                return await self._run(step.steps)
        with self._reaching():
            response = await self._http.send(self._built(step))
        return self._answer(step, response)
