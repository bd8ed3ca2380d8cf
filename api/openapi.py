"""The OpenAPI document, made from the same declarations that parse and present."""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers

from accounts.actors import Power
from api import idempotency, problems
from api.shapes import Empty, Input

EVERYWHERE = (400, 401, 403, 413, 503)
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": idempotency.MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    description="For 24 hours, a repeat with the same key gets the first success's answer.",
)


def describe(
    summary: str,
    power: Power,
    body: type[Input],
    query: type[Input],
    answer: type[serializers.Serializer] | None,
    status: int,
    refusals: Sequence[int],
    method: str,
    streams: str,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    responses: dict[Any, Any] = {status: OpenApiResponse(answer, HTTPStatus(status).phrase)}
    if streams:
        responses = {(status, streams): OpenApiResponse({"type": "string"}, HTTPStatus(status).phrase)}
    parameters: list[Any] = [] if query is Empty else [query]
    if method == "post":
        refusals = [*refusals, 422]
        parameters.append(IDEMPOTENCY_KEY)
    for refused in sorted({*EVERYWHERE, *refusals}):
        shape = problems.SHAPES.get(refused, problems.Problem)
        responses[refused, problems.MEDIA_TYPE] = OpenApiResponse(shape, HTTPStatus(refused).phrase)
    security: Any = [{"bearer": []}]
    return extend_schema(
        summary=summary,
        description=f"For: {', '.join(sorted(power.roles))}.",
        auth=security,
        request=None if body is Empty else body,
        parameters=parameters,
        responses=responses,
    )


class Schema(AutoSchema):
    def get_operation_id(self) -> str:
        return f"{self.method.lower()}{type(self.view).__name__}"

    def get_tags(self) -> list[str]:
        return [type(self.view).__module__.removeprefix("api.routes.").partition(".")[0]]

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        return {**schema, "additionalProperties": False} if isinstance(serializer, Input) else schema

    def _get_serializer_name(self, serializer: Any, direction: Any, bypass_extensions: bool = False) -> str:
        return type(serializer).__name__
