import os
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, connection

from kuiper import database


class Command(BaseCommand):
    help = "Copy the SQLite database to a new file. The server may be running."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="The file to make. It must not exist.")

    def handle(self, *args: Any, path: Path, **options: Any) -> None:
        if not database.is_sqlite():
            raise CommandError("This backs up SQLite, and DATABASE_URL names PostgreSQL. Use pg_dump.")
        source = database.sqlite_file()
        # Connecting would make an empty one. An out-of-date one is fine, as before an upgrade.
        if not source.is_file() or not connection.introspection.table_names():
            raise CommandError(f"There is no database at {source}. Check KUIPER_DATA_DIR and DATABASE_URL.")
        path = path.expanduser().absolute()
        try:
            if path.is_dir():
                raise CommandError(f"{path} is a folder. Name a new file in it.")
            if path.exists():
                raise CommandError(f"{path} exists, and a backup replaces nothing. Name a new file.")
            _copy_to(path)
        except OSError as error:
            raise CommandError(f"No backup was made at {path}: {error.strerror}.") from None
        except DatabaseError as error:
            raise CommandError(f"No backup was made at {path}: {error}.") from None
        key = "KUIPER_SECRET_KEY" if os.environ.get("KUIPER_SECRET_KEY") else settings.DATA_DIR / "secret-key"
        self.stdout.write(f"Backed up {source} to {path}.")
        self.stdout.write(f"Keep {key} too: webhooks' secrets can't be read without it.")


def _copy_to(path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=".kuiper-unfinished-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        with connection.cursor() as cursor:
            # It reads one snapshot, so writers neither wait for it nor show in it.
            cursor.execute("VACUUM INTO %s", [str(draft)])
        _flush(draft)
        # A link appears whole or not at all and, unlike a rename, replaces nothing.
        os.link(draft, path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
