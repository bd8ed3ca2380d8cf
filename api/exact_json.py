"""Decimals as JSON numbers, digit for digit. Python's own encoder would take them through a float."""

import json
from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import renderers, serializers


@extend_schema_field({"type": "number"})
class Number(serializers.Field):
    def to_representation(self, value: Decimal) -> Decimal:
        return value


class ExactJsonRenderer(renderers.JSONRenderer):
    def render(self, data: Any, *negotiated: Any, **context: Any) -> bytes:
        return _text(data).encode()


def _text(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{_text(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_text, value)) + "]"
    return json.dumps(value)
