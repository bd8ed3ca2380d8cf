"""Follows an answer as it passes, to learn what it used."""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

from kuiper_client.proxy.calls import Call, objects
from kuiper_client.proxy.endpoints import MESSAGES, RESPONSES

_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")


async def events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Server-sent events, byte for byte, each as soon as it is whole."""
    pending = bytearray()
    async for chunk in chunks:
        start = max(0, len(pending) - 3)
        pending += chunk
        while found := _BLANK_LINE.search(pending, start):
            yield bytes(pending[: found.end()])
            del pending[: found.end()]
            start = 0
    if pending:
        yield bytes(pending)


class Watcher:
    def __init__(self, call: Call) -> None:
        self._call = call
        # In the shape of an answer that isn't streamed. None until its usage is final.
        self.answer: dict[str, Any] | None = None
        self.is_over = False
        # Whether the upstream reported an error before anything else.
        self.has_failed = False
        self._has_begun = False
        self._so_far: dict[str, Any] = {}

    def read_whole(self, content: bytes) -> None:
        self.answer = _object(content)
        self.has_failed = bool(self.answer.get("error")) and not self.answer.get("usage")

    def read_event(self, event: bytes) -> bool:
        """Whether the application should get it."""
        lines = event.removeprefix(b"\xef\xbb\xbf").splitlines()
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
        if data == b"[DONE]":
            self.answer, self.is_over = self.answer or self._so_far, True
            return True
        fields = _object(data)
        if fields.get("error") or fields.get("type") == "error":
            self.has_failed, self._so_far = not self._has_begun, {}
        elif fields and fields.get("type") != "ping":
            self._has_begun, self.has_failed = True, False
            if self._call.endpoint is MESSAGES:
                self._follow_message(fields)
            elif self._call.endpoint is RESPONSES:
                self._follow_response(fields)
            else:
                return self._follow_chat(fields)
        return True

    def _follow_chat(self, chunk: dict[str, Any]) -> bool:
        choices = objects(chunk.get("choices"))
        if chunk.get("usage"):
            self._so_far = chunk
        # Some servers put a running total on every chunk.
        if not all(choice.get("finish_reason") for choice in choices):
            self.answer = None
        elif chunk.get("usage"):
            self.answer = chunk
        return not (self._call.hides_usage and chunk.get("usage") and not choices)

    def _follow_response(self, event: dict[str, Any]) -> None:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            self.answer, self.is_over = _field(event, "response"), True

    def _follow_message(self, event: dict[str, Any]) -> None:
        if event.get("type") == "message_start":
            self._so_far = _field(event, "message")
        elif event.get("type") == "message_delta" and _field(event, "usage"):
            # Running totals, in which null means unchanged.
            totals = {name: total for name, total in event["usage"].items() if total is not None}
            self._so_far["usage"] = _field(self._so_far, "usage") | totals
            self.answer = self._so_far if _field(event, "delta").get("stop_reason") else None
        elif event.get("type") == "message_stop":
            self.is_over = True


def _object(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _field(fields: dict[str, Any], name: str) -> dict[str, Any]:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
