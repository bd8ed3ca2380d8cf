from django import forms
from django.http import HttpResponse

from activity.sentences import RELEASE_REASONS, capitalised
from core.paging import page_of
from dashboard.access import ACT, READ, Visit, org_page
from dashboard.forms import ListFilter
from dashboard.layout import done, show
from engine.operations import sessions as operations
from sessions import queries
from sessions.models import Session

REASONS = {reason: capitalised(words) for reason, words in RELEASE_REASONS.items()}
# Something refused to let these go on, so they stand out.
CUT_SHORT = ("budget_exceeded", "stopped_by_admin", "key_stopped")


class SessionFilter(ListFilter):
    status = forms.ChoiceField(choices=Session.Status.choices, required=False)


@org_page(READ)
def sessions(visit: Visit) -> HttpResponse:
    chosen = SessionFilter(visit.request.GET).checked()
    rows = queries.sessions(visit.actor, status=chosen["status"])
    page = page_of(rows, lambda session: queries.view(session, visit.actor), chosen["cursor"])
    return show(
        visit,
        "sessions",
        page=page,
        statuses=Session.Status.choices,
        reasons=REASONS,
        cut_short=CUT_SHORT,
        **chosen,
    )


@org_page(ACT)
def release(visit: Visit, session_id: str) -> HttpResponse:
    """Its query string is the list's, to go back to."""
    session = visit.write(lambda books: operations.release(books, visit.actor, session_id))
    back = f"{visit.url('sessions')}?{visit.request.GET.urlencode()}".removesuffix("?")
    return done(visit, back, f"Released the {session.kind} in {session.project}.")
