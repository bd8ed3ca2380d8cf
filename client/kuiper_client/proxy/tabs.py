"""A call's hold. It lives in a task of its own, so it is closed whatever becomes of the request."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any

from kuiper_client import AsyncKuiper
from kuiper_client.amounts import format_dollars
from kuiper_client.errors import InternalError, KuiperError, RateLimited, Unavailable, Unreachable
from kuiper_client.proxy.refusals import Refused
from kuiper_client.proxy.settings import Settings

# The longest that Kuiper grants.
HOLD_SECONDS = 3600
# An answer waits this long for its settlement, so that the application's next call finds the money free.
ANSWER_WAIT_SECONDS = 2
RETRY_SECONDS = 3600
LONGEST_PAUSE_SECONDS = 10
SHUTDOWN_SECONDS = 15

Log = Callable[[str], None]


class Tab:
    def __init__(
        self, kuiper: AsyncKuiper, settings: Settings, model: str, estimate: Decimal | None, log: Log
    ):
        self._model, self._estimate, self._log = model, estimate, log
        self._is_cancelled = False
        self._cost: Decimal | None = None
        self._decided = asyncio.Event()
        self._taken: asyncio.Future[KuiperError | None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._keep(kuiper, settings))

    async def admitted(self) -> None:
        either: list[asyncio.Future[Any]] = [self._taken, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._taken.done():
            self.task.result()
        if error := self._taken.result():
            raise Refused.by_kuiper(error)

    def settle(self, cost: Decimal | None) -> None:
        """At the estimate, if the cost isn't known. Only the first `settle` or `cancel` counts."""
        if not self._decided.is_set():
            self._cost = cost
            self._decided.set()

    def cancel(self) -> None:
        if not self._decided.is_set():
            self._is_cancelled = True
            self._decided.set()

    async def recorded(self) -> None:
        await asyncio.wait([self.task], timeout=ANSWER_WAIT_SECONDS)

    async def _keep(self, kuiper: AsyncKuiper, settings: Settings) -> None:
        try:
            async with kuiper.hold(
                "llm",
                amount=self._estimate,
                ttl=HOLD_SECONDS,
                client=settings.client,
                server=settings.server,
                tool=self._model if settings.server else None,
            ) as hold:
                self._taken.set_result(None)
                await self._decided.wait()
                amount = self._estimate if self._cost is None else self._cost
                await self._persist(hold.cancel if self._is_cancelled else lambda: hold.settle(amount=amount))
            self._log(f"{self._model}: {self._outcome()}.")
        except KuiperError as error:
            if self._taken.done():
                self._log(f"{self._model}: Kuiper didn't record this: {self._outcome()}. {error}")
            else:
                self._taken.set_result(error)
        except asyncio.CancelledError:
            self._log(f"{self._model}: The proxy stopped before Kuiper recorded this: {self._outcome()}.")
            raise

    async def _persist(self, close: Callable[[], Awaitable[object]]) -> None:
        """Closing a hold twice in the same way is harmless."""
        deadline, pause = time.monotonic() + RETRY_SECONDS, 0.25
        while True:
            try:
                await close()
                return
            except (Unreachable, Unavailable, InternalError, RateLimited):
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _outcome(self) -> str:
        if self._is_cancelled:
            return "cancelled the hold"
        if self._estimate is None:
            return "counted as unpriced"
        held = format_dollars(self._estimate, exact=True)
        if self._cost is None:
            return f"charged the estimate of {held}, as no usage arrived"
        return f"charged {format_dollars(self._cost, exact=True)}, of {held} held"


class Tabs:
    def __init__(self, kuiper: AsyncKuiper, settings: Settings, log: Log) -> None:
        self._kuiper, self._settings, self._log = kuiper, settings, log
        self._open: set[asyncio.Task[None]] = set()

    def open(self, model: str, estimate: Decimal | None) -> Tab:
        tab = Tab(self._kuiper, self._settings, model, estimate, self._log)
        self._open.add(tab.task)
        tab.task.add_done_callback(self._open.discard)
        return tab

    async def finish(self) -> None:
        if self._open:
            _, late = await asyncio.wait(self._open, timeout=SHUTDOWN_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
