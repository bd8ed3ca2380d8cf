"""A person's own tokens for this organisation."""

from typing import Any

from django.http import HttpResponse

from accounts import queries
from core.refusals import NotFound
from dashboard.access import FORM, READ, Visit, org_page
from dashboard.forms import EngineForm, NameField
from dashboard.layout import done, show
from engine.operations import people


class TokenForm(EngineForm):
    name = NameField(label="Name", help_text="Name it after the computer or script that will use it.")


@org_page(READ)
def tokens(visit: Visit) -> HttpResponse:
    return _show(visit)


@org_page(FORM)
def new(visit: Visit) -> HttpResponse:
    form = TokenForm(visit)
    if made := form.submit(lambda books: people.create_token(books, visit.actor, **form.cleaned_data)):
        # No redirect: the secret would have to be stored to outlive one.
        return _show(visit, new_token=made[0], secret=made[1])
    return _show(visit, form=form, creating=True)


@org_page(FORM)
def delete(visit: Visit, token_id: str) -> HttpResponse:
    token = queries.own_tokens(visit.actor).filter(pk=token_id).first()
    if token is None:
        raise NotFound.of("token")
    if not visit.posted:
        return _show(visit, deleting=token_id)
    visit.write(lambda books: people.delete_token(books, visit.actor, token_id))
    return done(visit, visit.url("tokens"), f"Deleted the token “{token.name}”.")


def _show(visit: Visit, **context: Any) -> HttpResponse:
    return show(visit, "tokens", tokens=list(queries.own_tokens(visit.actor).order_by("-id")), **context)
