"""Getting the database ready to serve."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from kuiper.startup import CannotStart

# Any number would do, as long as every server agrees on it.
MIGRATION_LOCK = int.from_bytes(b"kuiper")


def is_sqlite() -> bool:
    return connection.vendor == "sqlite"


def sqlite_file() -> Path:
    return Path(connection.settings_dict["NAME"])


@contextmanager
def migrated() -> Iterator[None]:
    """Migrate, and keep other servers that are starting waiting until the block ends."""
    with schema_turn():
        call_command("migrate", interactive=False, verbosity=0)
        yield


def create_if_empty() -> None:
    """One that has tables may be in use, so it is left for `kuiper serve` to migrate."""
    with schema_turn():
        if not connection.introspection.table_names():
            call_command("migrate", interactive=False, verbosity=0)


def require_migrated() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise CannotStart(
            f"The database {connection.settings_dict['NAME']} is empty or out of date. "
            "Check KUIPER_DATA_DIR and DATABASE_URL, or run `kuiper admin migrate`."
        )


@contextmanager
def only_server() -> Iterator[None]:
    """SQLite makes writers from different processes poll for their turn, so some would starve."""
    if not is_sqlite():
        yield
        return
    refusal = (
        f"Another server is using {sqlite_file()}, and SQLite takes only one. "
        "Stop it, choose another KUIPER_DATA_DIR, or set DATABASE_URL to use PostgreSQL."
    )
    with servers_kept_off(sqlite_file(), refusal):
        yield


@contextmanager
def servers_kept_off(path: Path, refusal: str) -> Iterator[None]:
    """No server starts on this SQLite file during the block. `refusal` is said if one has it already."""
    with _beside(path, "serving").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(refusal) from None
        yield


def max_connections() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SHOW max_connections")
        return int(cursor.fetchone()[0])


@contextmanager
def schema_turn() -> Iterator[None]:
    """One process at a time changes the schema."""
    with ExitStack() as stack:
        if is_sqlite():
            fcntl.flock(stack.enter_context(_beside(sqlite_file(), "migrating").open("w")), fcntl.LOCK_EX)
        else:
            with connection.cursor() as cursor:
                # The usual limit suits a request, not a wait for somebody else's migration.
                cursor.execute("SET lock_timeout = 0")
                cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        # This frees PostgreSQL's lock, and no connection may be carried across a fork.
        stack.callback(connection.close)
        yield


def _beside(path: Path, purpose: str) -> Path:
    path = path.resolve()
    if not path.parent.is_dir():
        raise CannotStart(f"The folder {path.parent}, which DATABASE_URL names, doesn't exist.")
    return path.with_name(f"{path.name}.{purpose}")
