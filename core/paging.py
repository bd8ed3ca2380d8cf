"""Lists, newest first. Ids sort by age, so the last id of a page is the cursor to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 200

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    data: list[Item]
    next: str | None


def page_of(
    rows: QuerySet, present: Callable[[Any], Item], cursor: str | None = None, limit: int = DEFAULT_PAGE_SIZE
) -> Page[Item]:
    if cursor:
        rows = rows.filter(pk__lt=cursor)
    found = list(rows.order_by("-pk")[: limit + 1])
    return Page([present(row) for row in found[:limit]], found[limit - 1].pk if len(found) > limit else None)
