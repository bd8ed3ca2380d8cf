"""The engine's SQL. It goes round the ORM, whose query building costs more than the queries do.

Statements are made once from the models' own fields, so they follow the schema.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

from django.conf import settings
from django.db import connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from accounts.models import Organisation
from billing.models import DAILY_TOTAL_KEY, DailyTotal
from core.money import add_exactly

Row = TypeVar("Row", bound=models.Model)

# Unlike FOR UPDATE, this lets other transactions insert rows that refer to the organisation.
ROW_LOCK = "FOR NO KEY UPDATE"


def _database() -> BaseDatabaseWrapper:
    return connections["default"]


def has_row_locks() -> bool:
    """SQLite has one write lock for the whole database instead."""
    return _database().vendor == "postgresql"


@contextmanager
def locked(org_id: int, wait_seconds: float) -> Iterator[Organisation]:
    """A transaction that holds the organisation's lock."""
    # The connection's own limit is the whole wait; a request that has queued first has less left.
    wait_ms = max(1, int(wait_seconds * 1000)) if wait_seconds < settings.LOCK_WAIT_SECONDS - 0.25 else None
    with _sqlite_wait(wait_ms), transaction.atomic(durable=True):
        if wait_ms and has_row_locks():
            _execute("SELECT set_config('lock_timeout', %s, true)", [str(wait_ms)])
        yield select(Organisation, f"id = %s {ROW_LOCK if has_row_locks() else ''}", [org_id])[0]


@contextmanager
def _sqlite_wait(wait_ms: int | None) -> Iterator[None]:
    if wait_ms is None or has_row_locks():
        yield
        return
    _execute(f"PRAGMA busy_timeout = {wait_ms}")
    try:
        yield
    finally:
        _execute(f"PRAGMA busy_timeout = {int(settings.LOCK_WAIT_SECONDS * 1000)}")


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside see one moment of the database, and hold up no writer."""
    if _database().in_atomic_block:
        yield
        return
    _execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if has_row_locks() else "BEGIN DEFERRED")
    try:
        yield
    finally:
        _execute("ROLLBACK")


def select(model: type[Row], where: str, params: Sequence[Any]) -> list[Row]:
    database = _database()
    statement, converters = _selection(model)
    adapt = database.ops.adapt_datetimefield_value
    with database.cursor() as cursor:
        cursor.execute(f"{statement} {where}", [adapt(p) if isinstance(p, datetime) else p for p in params])
        found = cursor.fetchall()
    rows = []
    for values in map(list, found):
        for position, column, convert in converters:
            values[position] = convert(values[position], column, database)
        rows.append(model.from_db("default", (), values))
    return rows


def any_of(column: str, values: list[str]) -> tuple[str, list[Any]]:
    """A condition and its parameter. One statement serves any number of values, so it can be prepared."""
    if has_row_locks():
        return f"{column} = ANY(%s)", [values]
    return f"{column} IN (SELECT value FROM json_each(%s))", [json.dumps(values)]


def insert(rows: Sequence[models.Model]) -> None:
    fields = _fields(type(rows[0]))
    _execute_for_each(_insertion(type(rows[0]), fields), rows, fields)


def update(rows: Sequence[models.Model]) -> None:
    statement, fields = _update(type(rows[0]))
    _execute_for_each(statement, rows, fields)


def add_to_daily_totals(increases: Sequence[DailyTotal]) -> None:
    fields = tuple(field for field in _fields(DailyTotal) if not field.primary_key)
    table = DailyTotal._meta.db_table
    quantity = (
        f"({table}.quantity::numeric + excluded.quantity::numeric)::text"
        if has_row_locks()
        else f"add_decimals({table}.quantity, excluded.quantity)"
    )
    statement = (
        f"{_insertion(DailyTotal, fields)} ON CONFLICT (org_id, {', '.join(DAILY_TOTAL_KEY)}) DO UPDATE SET "
        f"amount_nanos = {table}.amount_nanos + excluded.amount_nanos, "
        f"quantity = {quantity}, "
        f"unpriced_calls = {table}.unpriced_calls + excluded.unpriced_calls"
    )
    _execute_for_each(statement, increases, fields)


@receiver(connection_created)
def _teach_sqlite_decimals(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function(
            "add_decimals", 2, lambda first, second: f"{add_exactly(Decimal(first), Decimal(second)):f}"
        )


def _execute(statement: str, params: Sequence[Any] | None = None) -> None:
    with _database().cursor() as cursor:
        cursor.execute(statement, params)


def _execute_for_each(statement: str, rows: Sequence[models.Model], fields: Sequence[models.Field]) -> None:
    database = _database()
    params = [
        [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields] for row in rows
    ]
    with database.cursor() as cursor:
        cursor.executemany(statement, params)


@cache
def _fields(model: type[models.Model]) -> tuple[models.Field, ...]:
    return tuple(model._meta.concrete_fields)


def _names(fields: Sequence[models.Field]) -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


@cache
def _selection(model: type[models.Model]) -> tuple[str, list[tuple[int, Any, Any]]]:
    database = _database()
    columns = [field.get_col(model._meta.db_table) for field in _fields(model)]
    converters = [
        (position, column, convert)
        for position, column in enumerate(columns)
        for convert in database.ops.get_db_converters(column) + column.get_db_converters(database)
    ]
    return f"SELECT {_names(_fields(model))} FROM {model._meta.db_table} WHERE", converters


@cache
def _insertion(model: type[models.Model], fields: tuple[models.Field, ...]) -> str:
    return f"INSERT INTO {model._meta.db_table} ({_names(fields)}) VALUES ({', '.join(['%s'] * len(fields))})"


@cache
def _update(model: type[models.Model]) -> tuple[str, tuple[models.Field, ...]]:
    # A row never changes hands, and leaving its references alone spares the database their checks.
    fields = tuple(field for field in _fields(model) if not field.primary_key and field.name != "org")
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", (*fields, model._meta.pk)
