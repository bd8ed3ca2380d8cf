from decimal import Decimal
from typing import Any

from django.db import models


class ExactDecimalField(models.Field):
    """A decimal kept as text, since SQLite would keep a DecimalField as a float."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *context: Any) -> Decimal | None:
        return self.to_python(value)

    def to_python(self, value: Decimal | str | None) -> Decimal | None:
        return None if value is None else Decimal(value)

    def get_prep_value(self, value: Decimal | None) -> str | None:
        return None if value is None else f"{value:f}"
