"""Where the server listens."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

from kuiper.startup import CannotStart


@dataclass(frozen=True, slots=True)
class Address:
    # As it was typed: a name or a number.
    host: str
    ip: IPv4Address | IPv6Address
    port: int

    @classmethod
    def resolve(cls, host: str, port: int) -> "Address":
        host = host.strip("[]")
        try:
            # The lowest family is IPv4, which is what people expect of `localhost`.
            *_, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError):
            raise CannotStart(f"--host {host!r} is neither an IP address nor a name that resolves.") from None
        return cls(host, ip_address(place[0]), port)

    @property
    def local_host(self) -> str:
        """What to connect to from this machine."""
        if self.ip.is_unspecified:
            return "127.0.0.1" if self.ip.version == 4 else "::1"
        return self.host

    @property
    def url_host(self) -> str:
        return f"[{self.local_host}]" if ":" in self.local_host else self.local_host

    @property
    def url(self) -> str:
        return f"http://{self.url_host}:{self.port}"

    def require_free(self) -> None:
        """Granian shares ports, so by itself it would quietly split requests with another server."""
        try:
            with socket.socket(socket.AF_INET if self.ip.version == 4 else socket.AF_INET6) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((str(self.ip), self.port))
        except OSError as error:
            raise CannotStart(
                f"Can't listen on {self.host}, port {self.port}: {error.strerror}. "
                "Choose another --host or --port."
            ) from None

    def is_listening(self) -> bool:
        try:
            socket.create_connection((self.local_host, self.port), timeout=1).close()
        except OSError:
            return False
        return True
