"""The Usage page: what was spent and is held, the budgets, and what spent it."""

from typing import Any

from django.core.paginator import Page
from django.http import HttpResponse

from accounts import queries as accounts
from budgets import queries as budgets
from dashboard import meters
from dashboard.access import READ, Visit, org_page
from dashboard.layout import show, turned_to
from dashboard.scopes import TAGS
from engine.usage import Usage, report
from sessions.models import Session
from sessions.queries import sessions

# Keys choose their tags, so a ranking can be of any length.
MOST_RANKED = 100
# What each ranking calls the money that has no such name.
RANKINGS = {"project": "No project", "key": "Without a key", "meter": "No meter"} | {
    tag: f"No {tag}" for tag in TAGS
}


@org_page(READ)
def usage(visit: Visit) -> HttpResponse:
    return show_usage(visit, visit.request.GET.get("budget", ""))


def show_usage(visit: Visit, budget_id: str = "", **context: Any) -> HttpResponse:
    """Its budgets are turned to the page that has `budget_id`."""
    reports = {group: report(visit.actor, visit.now, group_by=group) for group in RANKINGS}
    return show(
        visit,
        "usage",
        usage=reports["project"],
        live_sessions=sessions(visit.actor, status=Session.Status.LIVE).count(),
        meters=_meters(visit, budget_id),
        rankings=[_ranking(group, found) for group, found in reports.items() if _has_rows(group, found)],
        **context,
    )


def _meters(visit: Visit, budget_id: str) -> Page:
    actor = visit.actor
    views = [budgets.view(budget, actor, visit.now) for budget in budgets.budgets(actor)]
    projects_of_keys = dict(accounts.keys(actor).values_list("id", "project")) if actor.manages else {}
    found = meters.meters(views, projects_of_keys)
    return turned_to(visit, {meter.budget.id: meter for meter in found}, budget_id)


def _has_rows(by: str, usage: Usage) -> bool:
    return any(group.name or by not in TAGS for group in usage.groups)


def _ranking(by: str, usage: Usage) -> dict[str, Any]:
    largest = max((group.amount_nanos or 0) + (group.held_nanos or 0) for group in usage.groups)
    shown = usage.groups[:MOST_RANKED]
    rows = [(group, meters.bar(group.amount_nanos, group.held_nanos, largest)) for group in shown]
    return {"by": by, "unnamed": RANKINGS[by], "rows": rows, "left_out": len(usage.groups) - len(shown)}
