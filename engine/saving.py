"""Writing a transaction's rows. PostgreSQL gets them as JSON in one statement, which is one round trip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from operator import itemgetter
from typing import Any, Literal

import orjson
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.base import ModelState
from django.dispatch import receiver

from billing.models import DAILY_TOTAL_KEY
from core.money import add_exactly
from engine import storage

# A row never changes hands, and a key's last use is noted outside the lock.
NEVER_UPDATED = ("id", "org_id", "last_used_at")
# These go to SQLite as they are.
PLAIN_TYPES = ("BigIntegerField", "BooleanField", "CharField", "ForeignKey", "IntegerField", "BigAutoField")


@dataclass(frozen=True, slots=True)
class Write:
    # `add` is for daily totals: it inserts a row, or adds to the one that is there.
    verb: Literal["insert", "update", "add"]
    model: type[models.Model]
    # For an update, the columns that changed. None means all of them.
    only: tuple[str, ...] | None = None


def save(writes: dict[Write, Sequence[models.Model]]) -> None:
    if not writes:
        return
    with storage.database().cursor() as cursor:
        if storage.has_row_locks():
            cursor.execute(_one_statement(tuple(writes)), [_json(*each) for each in writes.items()])
        else:
            for write, rows in writes.items():
                statement, values_of = _for_sqlite(write)
                cursor.executemany(statement, [values_of(row) for row in rows])


@cache
def _columns(write: Write) -> tuple[str, ...]:
    names = write.only or [field.attname for field in write.model._meta.concrete_fields]
    left_out = {"insert": (), "add": ("id",), "update": NEVER_UPDATED}[write.verb]
    return tuple(name for name in names if name not in left_out)


def _insertion(write: Write, source: str, add_quantities: str) -> str:
    table = write.model._meta.db_table
    statement = f"INSERT INTO {table} AS old ({storage.quoted(_columns(write))}) {source}"
    if write.verb == "insert":
        return statement
    return (
        f"{statement} ON CONFLICT (org_id, {storage.quoted(DAILY_TOTAL_KEY)}) DO UPDATE SET "
        "amount_nanos = old.amount_nanos + excluded.amount_nanos, "
        f"unpriced_calls = old.unpriced_calls + excluded.unpriced_calls, quantity = {add_quantities}"
    )


@cache
def _one_statement(writes: tuple[Write, ...]) -> str:
    steps = [f"step_{number} AS ({_for_postgresql(write)})" for number, write in enumerate(writes)]
    return f"WITH {', '.join(steps)} SELECT"


def _for_postgresql(write: Write) -> str:
    table, columns = write.model._meta.db_table, _columns(write)
    rows = f"json_populate_recordset(NULL::{table}, %s::json)"
    if write.verb != "update":
        add_quantities = "(old.quantity::numeric + excluded.quantity::numeric)::text"
        return _insertion(write, f"SELECT {storage.quoted(columns)} FROM {rows}", add_quantities)
    assignments = ", ".join(f'"{name}" = new."{name}"' for name in columns)
    # The planner guesses at 100 rows, and would rather scan the table. ANY can only be joined by index.
    return f"UPDATE {table} AS old SET {assignments} FROM {rows} AS new WHERE old.id = ANY(ARRAY[new.id])"


def _json(write: Write, rows: Sequence[models.Model]) -> str:
    if write.only:
        plain = [{name: vars(row)[name] for name in ("id", *write.only)} for row in rows]
    else:
        plain = [vars(row) for row in rows]
    return orjson.dumps(plain, default=_decimal_or_nothing).decode()


def _decimal_or_nothing(value: object) -> str | None:
    if isinstance(value, ModelState):
        # Django's `_state` is among a row's attributes, and is no column.
        return None
    if isinstance(value, Decimal):
        return f"{value:f}"
    raise TypeError


@cache
def _for_sqlite(write: Write) -> tuple[str, Callable[[models.Model], list[Any]]]:
    columns = _columns(write)
    if write.verb == "update":
        assignments = ", ".join(f'"{name}" = %s' for name in columns)
        statement = f"UPDATE {write.model._meta.db_table} SET {assignments} WHERE id = %s"
        columns = (*columns, "id")
    else:
        values = f"VALUES ({', '.join(['%s'] * len(columns))})"
        statement = _insertion(write, values, "add_decimals(old.quantity, excluded.quantity)")
    fields = {field.attname: field for field in write.model._meta.concrete_fields}
    to_adapt = [
        (position, _sqlite_time if isinstance(fields[name], models.DateTimeField) else _adapter(fields[name]))
        for position, name in enumerate(columns)
        if fields[name].get_internal_type() not in PLAIN_TYPES
    ]
    pick = itemgetter(*columns)

    def values_of(row: models.Model) -> list[Any]:
        values = list(pick(vars(row)))
        for position, adapt in to_adapt:
            if values[position] is not None:
                values[position] = adapt(values[position])
        return values

    return statement, values_of


def _sqlite_time(instant: Any) -> str:
    """As Django writes it. The engine's times are all in UTC already."""
    return str(instant)[: -len("+00:00")]


def _adapter(field: models.Field) -> Callable[[Any], Any]:
    database = storage.database()
    return lambda value: field.get_db_prep_save(value, database)


@receiver(connection_created)
def _teach_sqlite_decimals(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function(
            "add_decimals", 2, lambda first, second: f"{add_exactly(Decimal(first), Decimal(second)):f}"
        )
