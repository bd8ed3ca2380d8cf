"""Which routes are metered and which are free. Any other may cost money, so it is refused."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Endpoint:
    path: str
    # Whose API it is, and what genai-prices calls the shape of its usage.
    provider: str
    flavor: str
    # The fields that can limit its output. The first is the one that the proxy sets.
    maximums: tuple[str, ...]


CHAT = Endpoint("/chat/completions", "openai", "chat", ("max_completion_tokens", "max_tokens"))
RESPONSES = Endpoint("/responses", "openai", "responses", ("max_output_tokens",))
EMBEDDINGS = Endpoint("/embeddings", "openai", "embeddings", ())
MESSAGES = Endpoint("/messages", "anthropic", "default", ("max_tokens",))

_METERED = {endpoint.path: endpoint for endpoint in (CHAT, RESPONSES, EMBEDDINGS, MESSAGES)}
# No segment starts with a dot, so none can climb to another route.
_FREE = re.compile(
    r"GET /models(/[\w@][\w.:@-]*)*"
    r"|POST /(messages/count_tokens|responses/input_tokens)"
    r"|GET /responses/[\w-]+(/input_items)?"
    r"|DELETE /responses/[\w-]+",
    re.ASCII,
)


def bare(path: str) -> str:
    """One SDK adds `/v1` to its base URL and the other doesn't, so a path may have none, one or two."""
    return re.sub(r"^(/+v1)*/+", "/", path).removesuffix("/")


def metered(method: str, path: str) -> Endpoint | None:
    return _METERED.get(path) if method == "POST" else None


def is_free(method: str, path: str) -> bool:
    return _FREE.fullmatch(f"{method} {path}") is not None
