from django.http import HttpResponse

from activity import queries
from core.paging import page_of
from dashboard.access import READ, Visit, org_page
from dashboard.forms import ListFilter
from dashboard.layout import show

# By an entry's whole type, or else its noun.
ICONS = {
    "budget.blocked": "stop",
    "budget.threshold": "alert",
    "stop.set": "stop",
    "stop.lifted": "play",
    "key.stopped": "stop",
    "budget": "gauge",
    "limit": "gauge",
    "session": "browser",
    "project": "folder",
    "key": "key",
    "token": "key",
    "member": "person",
}


@org_page(READ)
def activity(visit: Visit) -> HttpResponse:
    chosen = ListFilter(visit.request.GET).checked()
    page = page_of(queries.entries(visit.actor), lambda row: queries.view(row, visit.actor), chosen["cursor"])
    rows = [{"entry": entry, "day": entry.time.date(), "icon": _icon(entry.type)} for entry in page.data]
    return show(visit, "activity", page=page, rows=rows, **chosen)


def _icon(type: str) -> str:
    return ICONS.get(type) or ICONS.get(type.partition(".")[0], "info")
