"""CSV downloads that are safe to open in a spreadsheet."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from defusedcsv import csv
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from core.connections import give_back

# Without it, Excel reads UTF-8 in the computer's own code page.
BYTE_ORDER_MARK = "\ufeff"
# Its quote is never closed and its line never ended, so that programs notice it as well as people.
INCOMPLETE = '"INCOMPLETE: the server failed before the end of this file. Download it again.'

Row = Sequence[object]
logger = logging.getLogger(__name__)


def csv_download(filename: str, header: Row, batches: Iterable[Iterable[Row]]) -> StreamingHttpResponse:
    """Text that would be a formula gets an apostrophe in front. Numbers, such as `-0.12`, stay numbers."""
    return StreamingHttpResponse(
        _chunks(header, batches),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def plain_number(number: Decimal | None) -> str | None:
    """With no exponent and no trailing zeros."""
    if number is None:
        return None
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _chunks(header: Row, batches: Iterable[Iterable[Row]]) -> Iterator[str]:
    """A reader may take any time over a chunk, so no database connection is kept meanwhile."""
    give_back()
    yield BYTE_ORDER_MARK + _lines([header])
    try:
        for batch in batches:
            give_back()
            if lines := _lines(batch):
                yield lines
    except Exception:
        # The status has been sent, and granian ends a body that raises as if it were whole.
        logger.exception("A download failed part of the way through.")
        give_back()
        yield INCOMPLETE


def _lines(rows: Iterable[Row]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()
