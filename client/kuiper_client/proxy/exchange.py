"""One request's way through the proxy: hold, forward, relay the answer, settle."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from kuiper_client.proxy import endpoints
from kuiper_client.proxy.answers import Watcher, events
from kuiper_client.proxy.calls import Call, read_call
from kuiper_client.proxy.prices import Prices, Quote
from kuiper_client.proxy.refusals import Refused
from kuiper_client.proxy.settings import Settings
from kuiper_client.proxy.tabs import HOLD_SECONDS, Log, Tab, Tabs
from kuiper_client.proxy.upstream import Upstream, failure, forwarded

MAX_BODY_BYTES = 64 * 1024 * 1024
# A call ends while its money is still held.
CALL_SECONDS = HOLD_SECONDS - 300


@dataclass(frozen=True)
class Proxy:
    settings: Settings
    prices: Prices
    upstream: Upstream
    tabs: Tabs
    log: Log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Exchange(self, Request(scope, receive), send).run()


@dataclass(frozen=True)
class Metering:
    prices: Prices
    quote: Quote | None
    tab: Tab
    watcher: Watcher

    def close(self) -> None:
        if self.watcher.has_failed:
            self.tab.cancel()
        else:
            self.tab.settle(self.prices.cost(self.quote, self.watcher.answer) if self.quote else None)

    async def close_and_wait(self) -> None:
        self.close()
        await self.tab.recorded()


class Exchange:
    def __init__(self, proxy: Proxy, request: Request, send: Send) -> None:
        self._proxy, self._request, self._send = proxy, request, send
        self._path = endpoints.bare(request.scope["path"])
        self._is_streaming = False

    async def run(self) -> None:
        try:
            await self._while_connected(await self._read_body())
        except ClientDisconnect:
            pass
        except Refused as refused:
            self._proxy.log(f"{refused} ({refused.code})")
            anthropic = self._path.startswith("/messages") or "anthropic-version" in self._request.headers
            if self._is_streaming:
                await self._write(refused.event(anthropic=anthropic), more=False)
            else:
                await self._respond(refused.response(anthropic=anthropic))

    async def _read_body(self) -> bytes:
        too_large = Refused(413, "too_large", "The body is larger than 64 MiB.")
        if int(self._request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        async for chunk in self._request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return bytes(body)

    async def _while_connected(self, body: bytes) -> None:
        """Hangs up on the upstream when the application does, so that the model stops too."""
        work = asyncio.create_task(self._answer(body))
        # Once the body is read, the only message left is the disconnection.
        gone = asyncio.ensure_future(self._request.receive())
        try:
            done, _ = await asyncio.wait([work, gone], timeout=CALL_SECONDS, return_when="FIRST_COMPLETED")
        finally:
            work.cancel()
            gone.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        elif not done:
            raise Refused(504, "upstream_timeout", f"The call was ended after {CALL_SECONDS // 60} minutes.")

    async def _answer(self, body: bytes) -> None:
        method, upstream = self._request.method, self._proxy.upstream
        if endpoint := endpoints.metered(method, self._path):
            await self._meter(read_call(endpoint, body, self._proxy.settings))
        elif endpoints.is_free(method, self._path):
            async with aclosing(
                await upstream.send(upstream.prepare(self._request, self._path, body))
            ) as answer:
                await self._respond(await _whole(answer))
        else:
            raise Refused(
                403,
                "unmetered",
                "This route may cost money that the proxy can't meter, so it is refused. "
                "The proxy meters Chat Completions, Responses, Messages and embeddings.",
            )

    async def _meter(self, call: Call) -> None:
        proxy = self._proxy
        outgoing = proxy.upstream.prepare(self._request, self._path, call.content)
        quote = proxy.prices.quote(call)
        if quote is None and not proxy.settings.allow_unpriced:
            raise Refused(
                400,
                "model_unpriced",
                f"The model {call.model} has no price. Give it one with `kuiper proxy --prices FILE`, "
                "or let it pass uncharged with --allow-unpriced.",
            )
        tab = proxy.tabs.open(call.model, quote.estimate if quote else None)
        try:
            await tab.admitted()
        except BaseException:
            tab.cancel()
            raise
        metering = Metering(proxy.prices, quote, tab, Watcher(call))
        try:
            await self._forward(outgoing, metering, asks_stream=bool(call.body.get("stream")))
        except Refused:
            await metering.close_and_wait()
            raise
        finally:
            metering.close()

    async def _forward(self, outgoing: httpx.Request, metering: Metering, *, asks_stream: bool) -> None:
        try:
            answer = await self._proxy.upstream.send(outgoing)
        except Refused:
            metering.tab.cancel()
            raise
        async with aclosing(answer):
            kind = answer.headers.get("content-type", "").lower()
            if not answer.is_success:
                metering.tab.cancel()
            elif "text/event-stream" in kind or (asks_stream and "json" not in kind):
                await self._relay(answer, metering)
                return
            response = await _whole(answer)
        metering.watcher.read_whole(bytes(response.body))
        await metering.close_and_wait()
        await self._respond(response)

    async def _relay(self, answer: httpx.Response, metering: Metering) -> None:
        headers = forwarded(answer.headers.raw)
        await self._send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
        self._is_streaming = True
        watcher = metering.watcher
        try:
            async for event in events(answer.aiter_bytes()):
                was_over = watcher.is_over
                is_wanted = watcher.read_event(event)
                if watcher.is_over and not was_over:
                    await metering.close_and_wait()
                if is_wanted:
                    await self._write(event)
        except httpx.HTTPError:
            if not watcher.is_over:
                raise failure("The upstream's stream broke off before its end.") from None
        if not watcher.is_over:
            await metering.close_and_wait()
        await self._write(b"", more=False)

    async def _write(self, content: bytes, *, more: bool = True) -> None:
        await self._send({"type": "http.response.body", "body": content, "more_body": more})

    async def _respond(self, response: Response) -> None:
        await response(self._request.scope, self._request.receive, self._send)


async def _whole(answer: httpx.Response) -> Response:
    try:
        response = Response(await answer.aread(), answer.status_code)
    except httpx.HTTPError:
        raise failure("The upstream's answer broke off before its end.") from None
    response.raw_headers += forwarded(answer.headers.raw)
    return response
