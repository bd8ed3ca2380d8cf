"""What commands print. Results go to standard output, and remarks to standard error."""

import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import typer
from rich.cells import cell_len

from kuiper_client.redaction import redacted

UNKNOWN = "\u2014"
_GAP = "  "
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Coloured:
    text: str
    colour: str | None = None


Cell = str | Coloured | None


def coloured_state(state: str) -> Coloured:
    return Coloured(state, {"ok": "green", "warn": "yellow"}.get(state, "red"))


def safe(text: str) -> str:
    """Spells out whatever a terminal would obey instead of showing."""
    return _CONTROL_CHARACTER.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    typer.echo(safe(text))


def remark(text: str) -> None:
    typer.echo(safe(redacted(text)), err=True)


def print_json(document: Any, *, err: bool = False) -> None:
    # Money is a string. The only decimal numbers are percentages and a session's own metadata.
    typer.echo(json.dumps(document, indent=None if err else 2, default=float), err=err)


def report(as_json: bool, document: Any, sentence: str) -> None:
    if as_json:
        print_json(document)
    else:
        say(sentence)


def when(instant: datetime | None) -> str | None:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%SZ}" if instant else None


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Cell]], right: Collection[str] = ()) -> None:
    """Never cuts a cell. A pipe gets a line for each row, and a terminal too narrow for that a block."""
    cells = [[_shown(cell) for cell in row] for row in rows]
    widths = [
        max([len(heading), *(cell_len(row[column].text) for row in cells)])
        for column, heading in enumerate(headings)
    ]
    if sys.stdout.isatty() and cell_len(_GAP) * (len(widths) - 1) + sum(widths) > _terminal_width():
        _print_blocks(headings, cells)
        return
    for number, row in enumerate([[Coloured(heading.upper()) for heading in headings], *cells]):
        line = []
        for heading, width, cell in zip(headings, widths, row, strict=True):
            text, padding = _painted(cell, bold=number == 0), " " * (width - cell_len(cell.text))
            line.append(padding + text if heading in right else text + padding)
        typer.echo(_GAP.join(line).rstrip())


def _print_blocks(headings: Sequence[str], rows: list[list[Coloured]]) -> None:
    width = max(map(len, headings))
    for number, row in enumerate(rows):
        if number:
            typer.echo()
        for heading, cell in zip(headings, row, strict=True):
            typer.echo(_painted(Coloured(heading.ljust(width)), bold=True) + _GAP + _painted(cell))


def _terminal_width() -> int:
    return shutil.get_terminal_size().columns


def _shown(cell: Cell) -> Coloured:
    cell = cell if isinstance(cell, Coloured) else Coloured(cell or UNKNOWN)
    return Coloured(safe(cell.text), cell.colour)


def _painted(cell: Coloured, *, bold: bool = False) -> str:
    if (bold or cell.colour) and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return typer.style(cell.text, fg=cell.colour, bold=bold or None)
    return cell.text
