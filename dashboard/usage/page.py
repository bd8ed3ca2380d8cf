"""Puts the page together, whole or as the parts that refresh by themselves."""

from typing import Any

from django.http import HttpResponse

from billing import ledger
from billing.spenders import SCOPE_COLUMNS
from budgets import queries as budgets
from dashboard.access import READ, Visit, org_page
from dashboard.billing.reconciliation import reconcile
from dashboard.layout import show, turned_to
from dashboard.meters import Meter, meters
from dashboard.usage import charts
from dashboard.usage.last_hour import KnownKey, known_keys, last_hour, live_sessions
from dashboard.usage.month import Month, earlier_months, month
from dashboard.usage.outlook import run_outs
from dashboard.usage.rankings import RANKED_COLUMNS, rankings
from dashboard.usage.selection import Selection
from engine import storage
from engine.usage import held_parts


@org_page(READ)
def usage(visit: Visit) -> HttpResponse:
    return show_usage(visit, visit.request.GET.get("budget", ""))


@org_page(READ)
def figures(visit: Visit) -> HttpResponse:
    """Without the frame, so that it takes no message that waits for another tab."""
    return show_usage(visit, refreshing=True, back=Selection.of(visit).url())


@org_page(READ)
def banners(visit: Visit) -> HttpResponse:
    """What refreshes on every other page."""
    back = visit.request.GET.get("back", "")
    return show(visit, "usage", refreshing=True, only_banners=True, back=back)


def show_usage(visit: Visit, budget_id: str = "", refreshing: bool = False, **context: Any) -> HttpResponse:
    """Its budgets are turned to the page that has `budget_id`."""
    actor, now, chosen = visit.actor, visit.now, Selection.of(visit)
    with storage.snapshot():
        keys = known_keys(actor)
        views = [budgets.view(budget, actor, now) for budget in budgets.budgets(actor)]
        running_out = run_outs(actor, views, now)
        start, end, only = chosen.start, chosen.end, chosen.columns
        spent = list(ledger.spending(actor.org_id, start, end, now, RANKED_COLUMNS, **only))
        held = list(held_parts(actor.org_id, start, end, now, RANKED_COLUMNS, only))
        totals = month(actor, chosen, held)
        live = live_sessions(actor, chosen)
        recent = last_hour(actor, chosen, keys, held, live) if actor.manages and chosen.is_current else None
        earlier = [] if refreshing else earlier_months(actor, chosen)
        reconciliation = reconcile(actor, start, now) if actor.manages and not chosen.filters else None
    found = meters(views, {key.id: key.project for key in keys.values()}, running_out)
    page = turned_to(visit, {meter.budget.id: meter for meter in found}, budget_id)
    limit = _limit(found, chosen)
    return show(
        visit,
        "usage",
        refreshing=refreshing,
        refresh_url=f"{visit.url('usage_figures')}?{chosen.query(page=str(page.number))}",
        chosen=chosen,
        # A budget's forms carry the month and the filters there and back.
        kept_query=chosen.url().removeprefix(chosen.path),
        cancel_url=chosen.url_of_budget(budget_id),
        chips=_chips(chosen, keys, spent),
        blocking=[meter.budget for meter in found if meter.state == "blocked"],
        refusing=any(meter.state == "refused" for meter in found),
        stopped_keys=sorted((key for key in keys.values() if key.stopped_at), key=lambda key: key.name),
        usage=totals,
        live_sessions=live.total(),
        limit=limit,
        last_hour=recent,
        meters=page,
        rankings=rankings(actor, chosen, spent, held),
        earlier_months=earlier,
        reconciliation=reconciliation,
        **_charts(totals, chosen, limit),
        **context,
    )


def _charts(totals: Month, chosen: Selection, limit: Meter | None) -> dict[str, Any]:
    days = totals.days_nanos
    if not days or not any(day.total_nanos for day in days):
        return {}
    ceiling = limit.ceiling_nanos if limit else None
    return {
        "cumulative": charts.cumulative(days, chosen, totals.forecast_nanos, ceiling),
        "daily": charts.daily(days, chosen),
    }


def _limit(found: list[Meter], chosen: Selection) -> Meter | None:
    """The monthly budget that counts just what the page shows. One that blocks is preferred."""
    if not chosen.is_current or len(chosen.filters) > 1 or chosen.filters.keys() - SCOPE_COLUMNS.keys():
        return None
    target = next(iter(chosen.filters.items()), ("org", None))
    matching = [
        meter
        for meter in found
        if meter.bar
        and meter.budget.period == "monthly"
        and (meter.budget.scope, meter.budget.target) == target
    ]
    return min(matching, key=lambda meter: meter.budget.action != "block", default=None)


def _chips(
    chosen: Selection, keys: dict[str, KnownKey], spent: list[ledger.Row]
) -> list[tuple[str, str, str]]:
    """Each filter, what people call its value, and the address without it."""
    names = dict(chosen.filters)
    if key_id := names.get("key"):
        names["key"] = keys[key_id].name if key_id in keys else spent[0]["key_name"] if spent else key_id
    return [(by, name, chosen.url(**{by: ""})) for by, name in names.items()]
