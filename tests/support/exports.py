"""Reading an export as a spreadsheet or a finance tool would."""

import csv
import io
from decimal import Decimal


def rows_of(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), strict=True))


def exported(api, **params):
    response = api.request("GET", "/v1/usage/export", params=params)
    assert response.status_code == 200, response.text
    return rows_of(response.content)


def total(rows, column="amount_usd"):
    return sum(Decimal(row[column]) for row in rows)
