"""What every route does alike: authenticate, check the role, parse, act, present."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from rest_framework import serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actors import Actor, Power
from accounts.credentials import UNKNOWN_CREDENTIAL, Credential, authenticate
from api import openapi, parsing
from api.shapes import Empty, Input, shared, validated
from core.paging import Page, page_of
from core.refusals import Unauthenticated
from engine import writer
from engine.books import Books

Result = TypeVar("Result")


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Route(APIView):
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "head", "post", "put", "patch", "delete"]


@dataclass(slots=True)
class Call:
    """A request that has passed the door. `args` is its body or its query, under the engine's names."""

    request: HttpRequest
    actor: Actor
    args: dict[str, Any]
    paging: dict[str, Any]

    def now(self) -> datetime:
        """The organisation's present, with its overdue work done."""
        return writer.read(self.actor.org_id).now

    def write(self, operation: Callable[[Books], Result], org_id: int = 0) -> Result:
        return writer.write(org_id or self.actor.org_id, operation)

    def apply(self, operation: Callable[..., Result], *ids: str, org_id: int = 0) -> Result:
        """Run one of `engine.operations` with this call's actor and arguments."""
        return self.write(lambda books: operation(books, self.actor, *ids, **self.args), org_id)

    def page(self, rows: QuerySet, present: Callable[[Any], Any] = lambda row: row) -> Page:
        return page_of(rows, present, **self.paging)


def endpoint(
    summary: str,
    power: Power,
    *,
    body: type[Input] = Empty,
    query: type[Input] = Empty,
    answer: type[serializers.Serializer] | None = None,
    status: int = 200,
    refusals: Sequence[int] = (),
    closes_holds: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    """Makes a route's method of a function that takes a `Call`, and returns what `answer` presents."""
    status = status if answer else 204

    def decorate(act: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @wraps(act)
        def handle(route: Route, wrapped: Request, **path: str) -> HttpResponseBase:
            request = wrapped._request
            credential = _credential(request)
            if credential.deleted and not closes_holds:
                raise Unauthenticated(UNKNOWN_CREDENTIAL)
            credential.actor.require(power)
            args = validated(query, parsing.query(request))
            paging: dict[str, Any] = {name: args.pop(name) for name in ("cursor", "limit") if name in args}
            if request.method not in ("GET", "HEAD"):
                args |= validated(body, parsing.json_body(request))
            result = act(route, Call(request, credential.actor, args, paging), *path.values())
            return Response(shared(answer).to_representation(result) if answer else None, status)

        return openapi.describe(summary, power, body, query, answer, status, refusals)(handle)

    return decorate


def _credential(request: HttpRequest) -> Credential:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a key or token in the header `Authorization: Bearer …`.")
    return authenticate(secret.strip())
