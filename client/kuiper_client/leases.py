"""Leases as context managers. Their rules are in `purse`."""

from kuiper_client.async_connection import AsyncConnection
from kuiper_client.background import InTask, InThread
from kuiper_client.connection import Connection
from kuiper_client.money import Number, to_nanos
from kuiper_client.purse import Purse
from kuiper_client.spending import LeaseTerms


class Lease(InThread):
    _tended: Purse

    def __init__(self, kuiper: Connection, terms: LeaseTerms) -> None:
        super().__init__(kuiper)
        self._tended = Purse(terms, kuiper._patience.brisk(), self._wake.set)

    def spend(self, amount: Number) -> None:
        """Pay for one call, before making it. If this raises, don't make it. Threads may share a lease."""
        nanos = to_nanos(amount)
        if not self._tended.take(nanos):
            self._kuiper._run(self._tended.cover(nanos), self._turn)


class AsyncLease(InTask):
    _tended: Purse

    def __init__(self, kuiper: AsyncConnection, terms: LeaseTerms) -> None:
        super().__init__(kuiper)
        self._tended = Purse(terms, kuiper._patience.brisk(), self._wake.set)

    async def spend(self, amount: Number) -> None:
        """Pay for one call, before making it. If this raises, don't make it."""
        nanos = to_nanos(amount)
        if not self._tended.take(nanos):
            await self._kuiper._finish(self._tended.cover(nanos), self._turn)
