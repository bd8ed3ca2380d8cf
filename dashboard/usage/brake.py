"""Stop and Start beside a key on the Usage page. They ask nothing first: a runaway spends meanwhile."""

from django.http import HttpResponse

from accounts.actors import Power
from dashboard.access import ACT, Visit, org_page
from dashboard.layout import done
from dashboard.usage.selection import Selection
from engine.operations import projects


@org_page(ACT, Power.MANAGE)
def stop(visit: Visit, key_id: str) -> HttpResponse:
    back = _back(visit)
    key = visit.write(lambda books: projects.stop_key(books, visit.actor, key_id))
    return done(
        visit, back, f"Stopped the key “{key.name}”. Its new work is refused until you start it again."
    )


@org_page(ACT, Power.MANAGE)
def start(visit: Visit, key_id: str) -> HttpResponse:
    back = _back(visit)
    key = visit.write(lambda books: projects.start_key(books, visit.actor, key_id))
    return done(visit, back, f"Started the key “{key.name}” again.")


def _back(visit: Visit) -> str:
    return f"{Selection.of(visit).url()}#last-hour"
