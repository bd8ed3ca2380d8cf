"""Talking to an address that a customer chose: never a private one, and never for long."""

import socket
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import Any, cast
from urllib.parse import urlsplit

import requests
import urllib3
from django.conf import settings
from requests.adapters import HTTPAdapter
from requests_hardened.ip_filter import InvalidIPAddress, get_ip_address
from requests_hardened.ip_filter_adapter import IPFilterAdapter

from core.refusals import InvalidRequest

MAX_URL_LENGTH = 2000
MAX_HOST_LENGTH = 253
DEADLINE_SECONDS = 10.0
LOOKUP_SECONDS = 2
MAX_ANSWER_BYTES = 1024
PRIVATE_ADDRESS = (
    "This is a private address. Use a public one, or ask the operator to set KUIPER_WEBHOOKS_ALLOW_PRIVATE."
)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int | None = None
    body: str = ""
    # Empty if the receiver took it. Never a library's own words, which would quote the URL.
    error: str = ""


def host_of(url: str) -> str:
    """The host that a request to `url` would go to."""
    with suppress(ValueError):
        parts = urlsplit(requests.Request("POST", url).prepare().url or "")
        host = parts.hostname or ""
        plain = " " not in url and "\\" not in url and parts.port != 0
        if parts.scheme in ("http", "https") and plain and 0 < len(host.encode("idna")) <= MAX_HOST_LENGTH:
            return host
    raise InvalidRequest({"url": "Give a whole http or https URL, such as https://example.com/kuiper."})


def require_public(url: str) -> None:
    """Early word for whoever adds a webhook. It asks DNS, so call it before taking any lock.

    A name that doesn't resolve yet passes, as every attempt checks again.
    """
    host = host_of(url)
    if settings.WEBHOOKS_ALLOW_PRIVATE:
        return
    private = threading.Event()

    def look_up() -> None:
        with suppress(OSError):
            try:
                get_ip_address(host, 0, allow_loopback=False)
            except InvalidIPAddress:
                private.set()

    lookup = threading.Thread(target=look_up, daemon=True)
    lookup.start()
    lookup.join(LOOKUP_SECONDS)
    if private.is_set():
        raise InvalidRequest({"url": PRIVATE_ADDRESS})


def post(url: str, headers: dict[str, str], body: str) -> Answer:
    exchange = _Exchange(requests.Request("POST", url, headers, data=body.encode()).prepare())
    exchange.start()
    exchange.join(DEADLINE_SECONDS)
    answer = exchange.answer
    exchange.hang_up()
    return answer


class _Exchange(threading.Thread):
    """One request, on a thread that can be hung up on: requests' timeouts start again with every byte."""

    def __init__(self, request: requests.PreparedRequest) -> None:
        super().__init__(daemon=True)
        self.request = request
        self.answer = Answer(error=f"The receiver didn't answer within {DEADLINE_SECONDS:g} seconds.")
        self._sockets = ExitStack()
        self._lock = threading.Lock()
        self._hung_up = False

    def run(self) -> None:
        try:
            self._send()
        except InvalidIPAddress:
            self.answer = Answer(error=PRIVATE_ADDRESS)
        except requests.exceptions.SSLError:
            self.answer = Answer(error="TLS failed. Check the receiver's certificate.")
        except requests.Timeout:
            pass
        except (OSError, ValueError, urllib3.exceptions.HTTPError):
            if self.answer.status is None:
                self.answer = Answer(error="The receiver couldn't be reached, or didn't answer in HTTP.")

    def watch(self, connected: socket.socket) -> None:
        with self._lock:
            if self._hung_up:
                connected.close()
                raise TimeoutError
            # A copy, since TLS takes over the original.
            copy = self._sockets.enter_context(connected.dup())
            self._sockets.callback(copy.shutdown, socket.SHUT_RDWR)

    def hang_up(self) -> None:
        with self._lock, suppress(OSError):
            self._hung_up = True
            self._sockets.close()

    def _send(self) -> None:
        # An adapter without a session, which would read a redirect's whole body even if told not to
        # follow it. The filter connects to the very address that it has checked.
        secure = str(self.request.url).startswith("https:")
        adapter = HTTPAdapter() if settings.WEBHOOKS_ALLOW_PRIVATE else IPFilterAdapter(secure)
        adapter.poolmanager.pool_classes_by_scheme = _WATCHED_POOLS
        with closing(adapter), adapter.send(self.request, stream=True, timeout=DEADLINE_SECONDS) as response:
            self.answer = Answer(response.status_code, error=_fault(response.status_code))
            text = response.raw.read(MAX_ANSWER_BYTES, decode_content=False).decode(errors="replace")
            printable = "".join(character if character.isprintable() else " " for character in text)
            self.answer = replace(self.answer, body=printable.strip())


def _fault(status: int) -> str:
    if 200 <= status < 300:
        return ""
    advice = " Redirects aren't followed, so use the final URL." if 300 <= status < 400 else ""
    return f"The receiver answered {status}.{advice}"


def _watched(pool: Any) -> type:
    class Connection(pool.ConnectionCls):
        def _new_conn(self) -> socket.socket:
            connected: socket.socket = super()._new_conn()
            cast(_Exchange, threading.current_thread()).watch(connected)
            return connected

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


_WATCHED_POOLS: dict[str, Any] = {
    "http": _watched(urllib3.HTTPConnectionPool),
    "https": _watched(urllib3.HTTPSConnectionPool),
}
