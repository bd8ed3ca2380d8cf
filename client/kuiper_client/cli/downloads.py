"""Where a download goes: a file that appears only once it is whole, or standard output."""

import codecs
import os
import secrets
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import typer

from kuiper_client.cli.output import safe
from kuiper_client.errors import BadUsage


def save(chunks: Iterable[bytes], path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device can't be replaced.
            with path.open("wb") as stream:
                stream.writelines(chunks)
        else:
            _replace(chunks, path.resolve())
    except OSError as error:
        raise BadUsage(f"Can't write {path}: {error.strerror}.") from error


def print_out(chunks: Iterable[bytes]) -> None:
    if not sys.stdout.isatty():
        for chunk in chunks:
            typer.echo(chunk, nl=False)
        return
    for text in codecs.iterdecode(chunks, "utf-8-sig", errors="replace"):
        typer.echo("\n".join(map(safe, text.replace("\r", "").split("\n"))), nl=False)


def _replace(chunks: Iterable[bytes], path: Path) -> None:
    draft = path.with_name(f".kuiper-{secrets.token_hex(4)}.partial")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
