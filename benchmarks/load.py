"""Load from wrk, which leaves the cores to the server."""

import secrets
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import httpx

SCRIPT = Path(__file__).with_name("load.lua")
TIMEOUT_SECONDS = 60


class BenchmarkFailed(Exception):
    """No figure can be trusted, as opposed to a figure that misses its target."""


@dataclass(frozen=True)
class Outcome:
    per_second: float
    median_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Request:
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    # With one, it is a POST. The word UNIQUE in it becomes a new value in each request.
    body: str = ""
    # What every answer must be, and contain.
    status: int = 200
    text: str = ""

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    def load(self, clients: int, seconds: int) -> Outcome:
        """Each client sends its next request as soon as it has an answer."""
        command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}s", f"--timeout={TIMEOUT_SECONDS}s"]
        command += [f"--header={name}: {value}" for name, value in self.headers.items()]
        command += [f"--script={SCRIPT}", self.url, "--"]
        command += [self.method, str(self.status), self.text, self.body, secrets.token_hex(4)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        answered, failed, micros, median, p99 = map(float, output.splitlines()[-1].split())
        if failed or not answered:
            raise BenchmarkFailed(f"{self.url}: {answered:.0f} answers, {failed:.0f} failures.\n{output}")
        # It queues behind the requests that wrk abandoned, so they don't slow the next side.
        self.send()
        return Outcome(answered / micros * 1e6, median / 1000, p99 / 1000)

    def send(self) -> None:
        answer = httpx.request(
            self.method,
            self.url,
            headers=self.headers,
            content=self.body.replace("UNIQUE", secrets.token_hex(8)),
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )
        if answer.status_code != self.status or self.text not in answer.text:
            raise BenchmarkFailed(f"{self.url} answered {answer.status_code}: {answer.text[:300]}")

    def latency_ms(self, seconds: int) -> float:
        return self.load(1, seconds).median_ms

    def rate(self, clients: int, seconds: int) -> float:
        return self.load(clients, seconds).per_second
