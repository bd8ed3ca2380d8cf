from typing import TypeVar

from django.db.models import Model, QuerySet

from core.refusals import NotFound

Row = TypeVar("Row", bound=Model)


def one(rows: QuerySet[Row], row_id: str, noun: str) -> Row:
    for found in rows.filter(pk=row_id):
        return found
    raise NotFound.of(noun)
