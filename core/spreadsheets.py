"""CSV downloads that are safe to open in a spreadsheet."""

import io
from collections.abc import Iterable, Iterator, Sequence

from defusedcsv import csv
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# Without it, Excel reads UTF-8 in the computer's own code page.
BYTE_ORDER_MARK = "\ufeff"
CHUNK_CHARACTERS = 64 * 1024

Row = Sequence[object]


def csv_download(filename: str, header: Row, rows: Iterable[Row]) -> StreamingHttpResponse:
    """Text that would be a formula gets an apostrophe in front. Numbers, such as `-0.12`, stay numbers."""
    return StreamingHttpResponse(
        _chunks(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def _chunks(header: Row, rows: Iterable[Row]) -> Iterator[str]:
    buffer = io.StringIO()
    buffer.write(BYTE_ORDER_MARK)
    writer = csv.writer(buffer)
    writer.writerow(header)
    for row in rows:
        writer.writerow(row)
        if buffer.tell() >= CHUNK_CHARACTERS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
