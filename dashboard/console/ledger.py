"""One organisation's charges, and correcting them."""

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
from engine.operations import billing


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
        return _show(visit, form=form, confirming=True)
    if form.submit(lambda books: billing.adjust(books, OPERATOR, **form.terms)):
        size = money.display(form.size_nanos, exact=True)
        return done(visit, visit.url("console:ledger"), f"Posted a {form.verb.lower()} of {size}.")
    return _show(visit, form=form)


def _show(visit: Visit, **context: Any) -> HttpResponse:
    chosen = ListFilter(visit.request.GET).checked()
    page = OPERATOR.shown(charges_page(Charge.of(visit.org.id), chosen["cursor"]))
    return show_section(visit, "ledger", page=page, **chosen, **context)
