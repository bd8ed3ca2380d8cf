"""One organisation's charges, and correcting them."""

import secrets
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse

from accounts.actors import OPERATOR
from billing.models import Charge
from core import money
from dashboard.access import FORM, READ, Visit
from dashboard.billing.bills import charges_page
from dashboard.console.access import console_page, visit_to
from dashboard.console.billing_forms import AdjustmentForm
from dashboard.console.layout import show_section
from dashboard.forms import ListFilter
from dashboard.layout import done
from engine.books import Books
from engine.operations import billing
from engine.receipts import Once, Repeated


@console_page(READ)
def ledger(request: HttpRequest, slug: str) -> HttpResponse:
    return _show(visit_to(request, slug))


@console_page(FORM)
def adjust(request: HttpRequest, slug: str) -> HttpResponse:
    visit = visit_to(request, slug)
    form = AdjustmentForm(visit)
    if form.is_valid() and "back" in request.POST:
        return _show(visit, form=form)
    if form.is_valid() and "confirmed" not in request.POST:
        return _show(visit, form=form, confirming=secrets.token_hex(16))
    if form.submit(lambda books: _adjust_once(books, request.POST["confirmed"], form.terms)):
        size = money.display(form.size_nanos, exact=True)
        return done(visit, visit.url("console:ledger"), f"Posted a {form.verb.lower()} of {size}.")
    return _show(visit, form=form)


def _adjust_once(books: Books, confirmation: str, terms: dict[str, Any]) -> bool:
    """A confirmation that is sent again, by a double click or the Back button, posts nothing more."""
    once: Once[Charge] = Once("console", f"{confirmation} {terms}", "adjustment", lambda charge: charge.id)
    with suppress(Repeated):
        once.run(lambda operation: operation(books), lambda books: billing.adjust(books, OPERATOR, **terms))
    return True


def _show(visit: Visit, **context: Any) -> HttpResponse:
    chosen = ListFilter(visit.request.GET).checked()
    page = OPERATOR.shown(charges_page(Charge.of(visit.org.id), chosen["cursor"]))
    return show_section(visit, "ledger", page=page, **chosen, **context)
