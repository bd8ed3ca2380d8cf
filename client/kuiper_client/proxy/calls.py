"""A request to a metered route: what it asks for, and what is sent on."""

import json
from dataclasses import dataclass
from typing import Any

from kuiper_client.proxy.endpoints import CHAT, Endpoint
from kuiper_client.proxy.refusals import Refused
from kuiper_client.proxy.settings import Settings

MAX_COUNT = 100_000_000
MAX_MODEL_LENGTH = 128


@dataclass(frozen=True)
class Call:
    endpoint: Endpoint
    model: str
    body: dict[str, Any]
    # For each choice.
    max_tokens: int
    # The application's own bytes, unless the proxy had to add a field.
    content: bytes
    hides_usage: bool


def read_call(endpoint: Endpoint, content: bytes, settings: Settings) -> Call:
    body = _parse(content)
    model = body.get("model")
    if not (isinstance(model, str) and 0 < len(model) <= MAX_MODEL_LENGTH and model.isprintable()):
        raise Refused.invalid(f"`model` must name a model, in at most {MAX_MODEL_LENGTH} characters.")
    if body.get("background"):
        raise Refused(
            403,
            "unmetered",
            "A background response goes on after its request, where the proxy can't meter it. "
            "Leave out `background`.",
        )
    added: dict[str, Any] = {}
    maximums = [given for name in endpoint.maximums if (given := count(body, name)) is not None]
    if endpoint.maximums and not maximums:
        maximums = [settings.default_max_tokens]
        if settings.cap_output:
            added[endpoint.maximums[0]] = settings.default_max_tokens
    if endpoint is CHAT and body.get("stream"):
        options = body.get("stream_options") or {}
        if not isinstance(options, dict):
            raise Refused.invalid("`stream_options` must be an object.")
        if not options.get("include_usage"):
            added["stream_options"] = options | {"include_usage": True}
    if added:
        content = json.dumps(body | added).encode()
    return Call(endpoint, model, body, max(maximums, default=0), content, "stream_options" in added)


def count(fields: dict[str, Any], name: str) -> int | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= MAX_COUNT or value != int(value):
        raise Refused.invalid(f"`{name}` must be a whole number from 0 to {MAX_COUNT:,}.")
    return int(value)


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them. Whether it is one is for the upstream to judge."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _parse(content: bytes) -> dict[str, Any]:
    try:
        body = json.loads(content.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refused.invalid("The body must be a JSON object, in UTF-8 and not compressed.")
    return body


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The upstream might read the one of two values that the proxy didn't price."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise Refused.invalid("An object in the body has the same field twice.")
    return fields
