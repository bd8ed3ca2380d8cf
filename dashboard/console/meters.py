"""Meters and their prices, for everyone or for one organisation."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from accounts.actors import OPERATOR
from billing import meters
from billing.meters import Meter
from billing.models import MeterVersion
from core import clock
from core.refusals import InvalidRequest, NotFound
from dashboard.access import FORM, READ
from dashboard.console.access import console_page, visit_to
from dashboard.console.billing_forms import MeterForm
from dashboard.console.layout import show, show_section
from engine.operations import prices


class PriceList:
    """An organisation's or, without a slug, the common one."""

    def __init__(self, request: HttpRequest, slug: str) -> None:
        self.save: Callable[..., Meter]
        if slug:
            visit = visit_to(request, slug)
            own_keys = set(MeterVersion.objects.filter(org=visit.org).values_list("key", flat=True))
            self.meters = meters.price_list(visit.org.id, visit.now)
            self.url = visit.url("console:org_meters")
            self.page = partial(show_section, visit, "org_meters", own_keys=own_keys)
            self.save = lambda **terms: visit.write(partial(prices.set_own_meter, actor=OPERATOR, **terms))
        else:
            self.meters = meters.price_list(0, clock.now())
            self.url = reverse("console:meters")
            self.page = partial(show, request, "meters")
            self.save = partial(prices.set_common_meter, OPERATOR)

    def show(self, **context: MeterForm) -> HttpResponse:
        return self.page(prices=[meters.view(meter, OPERATOR) for meter in self.meters], **context)


@console_page(READ)
def listed(request: HttpRequest, slug: str = "") -> HttpResponse:
    return PriceList(request, slug).show()


@console_page(FORM)
def edit(request: HttpRequest, slug: str = "", key: str = "") -> HttpResponse:
    price_list = PriceList(request, slug)
    known = {meter.key: meter for meter in price_list.meters}
    if key and key not in known:
        raise NotFound.of("meter")
    form = MeterForm(request, known, key)
    if form.is_valid():
        try:
            meter = price_list.save(**{"key": key, **form.terms})
        except InvalidRequest as refusal:
            for name, fault in refusal.errors.items():
                form.add_error(name if name in form.fields else None, fault)
        else:
            messages.success(request, f"Saved {meter.key}. It applies from now on.")
            return redirect(price_list.url)
    first = next((name for name in form.fields if name in form.errors), next(iter(form.fields)))
    form.fields[first].widget.attrs["autofocus"] = True
    return price_list.show(form=form)
