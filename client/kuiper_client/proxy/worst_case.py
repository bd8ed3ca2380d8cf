"""The most that a call can use, from its request alone."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kuiper_client.proxy.calls import Call, count, objects
from kuiper_client.proxy.endpoints import EMBEDDINGS, MESSAGES

# Allowances for what providers put around the text, in tokens.
TEMPLATE_TOKENS = 256
TOOL_PROMPT_TOKENS = 1_000
BUILT_IN_TOOL_TOKENS = 5_000
IMAGE_TOKENS = 50_000
UNKNOWN_CONTEXT_WINDOW = 200_000
DEFAULT_SEARCHES = 10

_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_UNSEEN_PARTS = (
    *("file", "input_file", "document", "container_upload"),
    *("input_audio", "video_url", "item_reference", "compaction"),
)
_UNSEEN_FIELDS = ("previous_response_id", "conversation", "prompt", "mcp_servers", "container")
_OWN_TOOLS = ("function", "custom", "namespace")
# The provider describes these to the model, and the application runs them. It runs any other itself.
_BUILT_IN_TOOLS = ("bash", "text_editor", "computer", "memory", "local_shell", "apply_patch")


@dataclass(frozen=True)
class WorstCase:
    input_tokens: int
    output_tokens: int = 0
    searches: int = 0
    has_audio: bool = False
    writes_cache: bool = False


def worst_case(call: Call, context_window: int | None) -> WorstCase:
    """A token is at least a byte, so the size of the request bounds its text, tools and schemas."""
    body = call.body
    if call.endpoint is EMBEDDINGS:
        return WorstCase(_size(body))
    window = context_window or UNKNOWN_CONTEXT_WINDOW
    parts = list(_parts([body.get("messages"), body.get("input")]))
    images = [part for part in parts if part.get("type") in _IMAGES]
    tools = objects(body.get("tools"))
    provided = [tool for tool in tools if (tool.get("type") or "custom") not in _OWN_TOOLS]
    hosted = [tool for tool in provided if not str(tool["type"]).startswith(_BUILT_IN_TOOLS)]
    if body.get("web_search_options") is not None:
        hosted.append({"type": "web_search"})

    unseen = [part for part in parts if _is_unseen(part)]
    text = _size(body) - sum(map(_size, images + unseen)) + TEMPLATE_TOKENS
    if tools or body.get("functions") or body.get("response_format") or body.get("output_config"):
        text += TOOL_PROMPT_TOKENS + BUILT_IN_TOOL_TOKENS * len(provided)
    fills_window = unseen or hosted or any(map(body.get, _UNSEEN_FIELDS))
    # The text may pass the listed window, which some models let a request widen.
    tokens = max(text, window if fills_window else min(window, text + IMAGE_TOKENS * len(images)))

    # The part of a prediction that the model rejects is billed as output.
    predicted = _size(body["prediction"]) if body.get("prediction") else 0
    return WorstCase(
        input_tokens=tokens,
        output_tokens=(call.max_tokens + predicted) * (count(body, "n") or 1),
        searches=sum(
            count(tool, "max_uses") or count(body, "max_tool_calls") or DEFAULT_SEARCHES
            for tool in hosted
            if "search" in str(tool["type"])
        ),
        has_audio=bool(body.get("audio")) or any(map(_is_audio, unseen)),
        # Anthropic's API writes to its cache only when asked. Others do so by themselves.
        writes_cache=call.endpoint is not MESSAGES or b'"cache_control"' in call.content,
    )


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    """Messages and their content, down to tool results. A tool's arguments are only text."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            yield item
            if item.get("type") not in _IMAGES and not _is_unseen(item):
                pending += [item.get("content"), item.get("output")]


def _is_unseen(part: dict[str, Any]) -> bool:
    source = part.get("source")
    if isinstance(source, dict) and source.get("type") == "text":
        return False
    is_reference = "id" in part and part.get("type") is None and "role" not in part
    return part.get("type") in _UNSEEN_PARTS or is_reference or _is_audio(part)


def _is_audio(part: dict[str, Any]) -> bool:
    return part.get("type") == "input_audio" or bool(part.get("audio"))


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass"))
