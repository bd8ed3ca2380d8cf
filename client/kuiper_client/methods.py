"""Makes a route into a method that blocks on `Kuiper` and is awaited on `AsyncKuiper`, keeping its types."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from kuiper_client.async_connection import AsyncConnection
from kuiper_client.connection import Connection
from kuiper_client.resources import Item
from kuiper_client.steps import Patience, Steps
from kuiper_client.wire import Answer, Listing, Request

Arguments = ParamSpec("Arguments")
Described = TypeVar("Described")


class Method(Generic[Arguments, Answer]):
    def __init__(
        self, route: Callable[Arguments, Described], steps: Callable[[Patience, Described], Steps[Answer]]
    ) -> None:
        self._route, self._steps = route, steps

    @overload
    def __get__(self, kuiper: None, owner: type) -> Self: ...
    @overload
    def __get__(self, kuiper: Connection, owner: type) -> Callable[Arguments, Answer]: ...
    @overload
    def __get__(
        self, kuiper: AsyncConnection, owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Answer]]: ...
    def __get__(self, kuiper: Connection | AsyncConnection | None, owner: type) -> Any:
        if kuiper is None:
            return self

        @wraps(self._route)
        def method(*arguments: Arguments.args, **named: Arguments.kwargs) -> Any:
            return kuiper._run(self._steps(kuiper._patience, self._route(*arguments, **named)))

        return method


def one(route: Callable[Arguments, Request[Answer]]) -> Method[Arguments, Answer]:
    return Method(route, Patience.send)


def every(route: Callable[Arguments, Listing[Item]]) -> Method[Arguments, list[Item]]:
    def all_pages(patience: Patience, listing: Listing[Item]) -> Steps[list[Item]]:
        return (yield from patience.collect(listing)).data

    return Method(route, all_pages)


def block(
    manager: Callable[[Any, Described], Answer], describe: Callable[Arguments, Described]
) -> Callable[Concatenate[Any, Arguments], Answer]:
    """A method that makes a context manager, which sends nothing until its block begins."""

    def method(kuiper: Any, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Answer:
        return manager(kuiper, describe(*arguments, **named))

    return method
