"""Blocking I/O, and nothing else: what is sent and what an answer means are in `wire`."""

import ssl
from collections.abc import Iterator
from typing import Self

import httpx

from kuiper_client.credentials import Credentials
from kuiper_client.errors import BadUsage, Unreachable
from kuiper_client.resources import Item, Page
from kuiper_client.wire import Answer, Download, Listing, Request

TIMEOUT_SECONDS = 30


class Connection:
    """Threads may share one. It follows no redirect, so the token goes to its own URL alone."""

    def __init__(self, credentials: Credentials) -> None:
        self.url = credentials.url
        # Loading the certificate authorities is slow, so plain HTTP gets a context that trusts none.
        verify = self.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._http = httpx.Client(headers={"Authorization": f"Bearer {credentials.token}"}, verify=verify)
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise BadUsage(f"The environment's proxy or certificate settings don't work: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send(self, request: Request[Answer], *, timeout: float = TIMEOUT_SECONDS) -> Answer:
        try:
            response = self._http.request(
                request.method,
                self.url + request.target(),
                content=request.content(),
                headers=request.headers(),
                timeout=timeout,
            )
        except (httpx.RequestError, httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(f"Can't reach Kuiper at {self.url}: {error}") from error
        return request.answer(self.url, response.status_code, response.headers, response.content)

    def download(self, file: Download) -> Iterator[bytes]:
        """Raises `Unreachable`, even after some pieces, unless all of it arrives."""
        failure = f"Can't reach Kuiper at {self.url}"
        try:
            with self._http.stream(
                "GET", self.url + file.request.target(), timeout=TIMEOUT_SECONDS
            ) as response:
                if not file.is_coming(response.status_code, response.headers):
                    file.refuse(self.url, response.status_code, response.headers, response.read())
                failure = f"The download from {self.url} broke off before its end"
                yield from response.iter_bytes()
        except (httpx.RequestError, httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(f"{failure}: {error}") from error

    def collect(self, listing: Listing[Item], at_most: int | None = None) -> Page[Item]:
        found: Page[Item] | None = None
        while request := listing.following(found, at_most):
            found = self.send(request)
        return found or Page([], None)
