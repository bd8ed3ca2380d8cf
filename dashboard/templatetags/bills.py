"""How the pages write months, prices and invoices."""

from decimal import Decimal

from django import template

from billing import months
from billing.invoices import InvoiceView
from core import money
from dashboard.billing.bills import key_of

register = template.Library()
register.filter("month_in_words", months.in_words)
register.filter("line_key", key_of)

# Where there is a better way to say so many of a unit.
_LARGER_UNITS = {
    ("second", 60): "minute",
    ("second", 3600): "hour",
    ("byte", 10**6): "MB",
    ("byte", 10**9): "GB",
}


@register.filter
def document_name(bill: InvoiceView) -> str:
    return f"{'Credit note' if bill.is_credit_note else 'Invoice'} {bill.number}"


@register.simple_tag
def units(quantity: str | int, unit: str) -> str:
    """`1,800 seconds`"""
    number = Decimal(quantity)
    # A symbol such as GB takes no plural, and other endings have irregular ones.
    regular = unit.isalpha() and unit.islower() and not unit.endswith(("s", "x", "y", "ch", "sh"))
    return f"{number:,f} {unit}{'s' if regular and number != 1 else ''}"


@register.simple_tag
def price(price_nanos: int, per: int, unit: str) -> str:
    """`$0.12 per hour`"""
    so_many = _LARGER_UNITS.get((unit, per)) or (unit if per == 1 else units(per, unit))
    return f"{money.display(price_nanos, exact=True)} per {so_many}"
