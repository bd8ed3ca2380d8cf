"""Tends a lease or a session while its block runs: in a thread, or in a task."""

import asyncio
import threading
from contextlib import suppress
from typing import Protocol, Self

from kuiper_client.async_connection import AsyncConnection
from kuiper_client.connection import Connection
from kuiper_client.errors import BadUsage
from kuiper_client.steps import Steps


class Tended(Protocol):
    def open(self) -> Steps[None]: ...

    def pause(self) -> float: ...

    def tend(self) -> Steps[None]: ...

    def close(self, raised: bool) -> Steps[None]: ...


class _Block:
    _tended: Tended
    _begun = _over = False

    def _begin(self) -> Steps[None]:
        if self._begun:
            raise BadUsage("A lease or a session serves one `with` block. Make another.")
        yield from self._tended.open()
        self._begun = True


class InThread(_Block):
    def __init__(self, kuiper: Connection) -> None:
        self._kuiper = kuiper
        self._turn, self._wake = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        self._kuiper._run(self._begin(), self._turn)
        self._thread = threading.Thread(target=self._keep_tending, name="kuiper", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        self._over = True
        # In a forked child the thread is gone, and may have been holding the event's lock.
        if self._thread.is_alive():
            self._wake.set()
        self._kuiper._run(self._tended.close(raised is not None), self._turn)

    def _keep_tending(self) -> None:
        while not self._over:
            self._wake.wait(self._tended.pause())
            self._wake.clear()
            if not self._over:
                self._kuiper._run(self._tended.tend(), self._turn)


class InTask(_Block):
    def __init__(self, kuiper: AsyncConnection) -> None:
        self._kuiper = kuiper
        self._turn, self._wake = asyncio.Lock(), asyncio.Event()

    async def __aenter__(self) -> Self:
        await self._kuiper._run(self._begin(), self._turn)
        self._task = asyncio.create_task(self._keep_tending(), name="kuiper")
        return self

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        self._task.cancel()
        await self._kuiper._finish(self._tended.close(raised is not None), self._turn)

    async def _keep_tending(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._tended.pause()):
                    await self._wake.wait()
            self._wake.clear()
            await self._kuiper._finish(self._tended.tend(), self._turn)
