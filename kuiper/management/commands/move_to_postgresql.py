from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from kuiper import database

SOURCE = "source"


class Command(BaseCommand):
    help = "Copy a stopped server's SQLite database into the empty PostgreSQL one that DATABASE_URL names."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        default = settings.DATA_DIR / "kuiper.sqlite3"
        parser.add_argument(
            "path", nargs="?", type=Path, default=default, help="The SQLite file, if not the data folder's."
        )

    def handle(self, *args: Any, path: Path, **options: Any) -> None:
        if database.is_sqlite():
            raise CommandError("Set DATABASE_URL to the empty PostgreSQL database to move to.")
        path = path.expanduser().absolute()
        try:
            if not path.is_file():
                raise CommandError(
                    f"There is no database at {path}. Check KUIPER_DATA_DIR, or name the file."
                )
            with _source(path), database.schema_turn(), transaction.atomic():
                count = _move()
        except OSError as error:
            raise CommandError(f"{path} can't be used: {error.strerror}.") from None
        self.stdout.write(f"Copied {count:,} rows from {path}, which is unchanged.")
        self.stdout.write(
            "Run `kuiper admin verify`, then serve with this DATABASE_URL and the same secret key."
        )


@contextmanager
def _source(path: Path) -> Iterator[None]:
    """Open it as SOURCE, with its write lock taken, since a worker or a command could still change it."""
    terms = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "OPTIONS": {"transaction_mode": "IMMEDIATE"},
    }
    source = DatabaseWrapper(connections.configure_settings({"default": terms})["default"], SOURCE)
    connections[SOURCE] = source
    served = f"A server is using {path}. Stop it first, or what it admits from now on would be left behind."
    with database.servers_kept_off(path, served), closing(source), ExitStack() as stack:
        try:
            stack.enter_context(transaction.atomic(SOURCE))
            migrations = MigrationLoader(source)
        except DatabaseError as error:
            raise CommandError(f"{path} can't be used: {error}.") from None
        if set(migrations.applied_migrations) != set(migrations.graph.nodes):
            raise CommandError(
                f"{path} isn't a database of this version of Kuiper. If it is older, "
                "run `kuiper admin migrate` on it first. If it is newer, upgrade Kuiper."
            )
        yield


def _move() -> int:
    """The tables are made in the same transaction, so a failure leaves the target as empty as it was."""
    if connection.introspection.table_names():
        raise CommandError(
            f"The database {connection.settings_dict['NAME']} isn't empty: it has tables. "
            "Move to a new one, before any server starts on it."
        )
    call_command("migrate", interactive=False, verbosity=0)
    models = [m for m in apps.get_models(include_auto_created=True) if m._meta.managed and not m._meta.proxy]
    count = 0
    # In any order, since foreign keys are checked at the commit.
    for model in models:
        try:
            count += _copy_rows(model)
        except DatabaseError as error:
            cause = " ".join(str(error).split())
            raise CommandError(
                f"Nothing was moved, as {model._meta.db_table} can't be copied: {cause}"
            ) from None
        _copy_sequence(model)
    return count


def _copy_rows(model: type[Model]) -> int:
    quote, fields = connection.ops.quote_name, model._meta.local_concrete_fields
    table, columns = quote(model._meta.db_table), ", ".join(quote(str(field.column)) for field in fields)
    rows = model._base_manager.using(SOURCE).order_by("pk").values_list(*(field.attname for field in fields))
    target, count = connections["default"], 0
    with target.cursor() as cursor, target.wrap_database_errors:
        # Migrating fills Django's content types and permissions, perhaps under other ids.
        cursor.execute(f"DELETE FROM {table}")
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows.iterator():
                copy.write_row(
                    [f.get_db_prep_save(value, target) for f, value in zip(fields, row, strict=True)]
                )
                count += 1
        # Without statistics, the first admissions would be planned for empty tables.
        cursor.execute(f"ANALYZE {table}")
    return count


def _copy_sequence(model: type[Model]) -> None:
    """From SQLite's own counter rather than the highest id, so that a deleted row's id isn't used again."""
    table = model._meta.db_table
    with connections[SOURCE].cursor() as source, connection.cursor() as target:
        source.execute("SELECT seq FROM sqlite_sequence WHERE name = %s AND seq > 0", [table])
        for (last,) in source.fetchall():
            target.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, model._meta.pk.column, last]
            )
