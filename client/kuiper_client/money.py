"""Amounts as programs give them. The caller's decimal context, whatever its precision, plays no part."""

from decimal import Context, Decimal, Inexact, InvalidOperation

from kuiper_client.amounts import parse_amount
from kuiper_client.errors import BadUsage

Number = Decimal | str | int

_NANO = Decimal("1e-9")
_EXACT = Context(prec=40, traps=[Inexact, InvalidOperation])


def exact(value: Number, name: str) -> Decimal:
    """`value` with nine decimals. Nothing is ever rounded."""
    if isinstance(value, bool) or not isinstance(value, Number):
        raise BadUsage(
            f'{name} takes a Decimal, an int or a string such as "0.05", not a {type(value).__name__}.'
        )
    try:
        number = Decimal(value, _EXACT)
    except InvalidOperation:
        try:
            number = parse_amount(str(value))
        except ValueError as error:
            raise BadUsage(f"{name}: {error}") from None
    if not number.is_finite() or number < 0:
        raise BadUsage(f"{name} must be a finite number, zero or more, not {number}.")
    try:
        return _EXACT.quantize(number.copy_abs(), _NANO)
    except Inexact:
        raise BadUsage(f"{name} has more than 9 decimals: {number}. Round it first.") from None
    except InvalidOperation:
        raise BadUsage(f"{name} is too large.") from None


def exact_if_given(value: Number | None, name: str) -> Decimal | None:
    return None if value is None else exact(value, name)


def to_nanos(amount: Number) -> int:
    return int(_EXACT.scaleb(exact(amount, "amount"), 9))


def from_nanos(nanos: int) -> Decimal:
    return _EXACT.scaleb(nanos, -9)
