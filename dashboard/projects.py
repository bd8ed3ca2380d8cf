"""Projects and their gateway keys."""

from collections import defaultdict
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.text import slugify

from accounts import queries
from accounts.actors import Power
from accounts.models import Key
from core.lookups import one
from core.refusals import NotFound
from core.validators import MAX_SLUG_LENGTH, validate_slug
from dashboard.access import ACT, FORM, READ, Visit, org_page
from dashboard.forms import EngineForm, NameField, ReasonField
from dashboard.layout import done, show
from engine.operations import projects as operations
from kuiper_client.redaction import redacted
from sessions.models import Session
from sessions.queries import sessions


class ProjectForm(EngineForm):
    identifying_field = "slug"

    name = NameField(label="Name")
    slug = forms.CharField(
        label="Slug",
        required=False,
        validators=[validate_slug],
        help_text="What commands and the API call it. Leave it empty to have one made.",
    )

    def clean_slug(self) -> str:
        name = self.cleaned_data.get("name", "")
        slug: str = self.cleaned_data["slug"] or slugify(name)[:MAX_SLUG_LENGTH]
        if name and not slug:
            raise forms.ValidationError("A slug can't be made from this name. Enter one, such as web-agents.")
        return slug


class KeyForm(EngineForm):
    name = NameField(label="Name", help_text="Name it after the agent or gateway that will use it.")


class StopForm(EngineForm):
    reason = ReasonField(
        label="Reason (optional)", required=False, help_text="It goes in the log, and in each refusal."
    )

    def clean_reason(self) -> str:
        """A leaked secret is a likely thing to quote."""
        return redacted(self.cleaned_data["reason"])


@org_page(READ)
def projects(visit: Visit) -> HttpResponse:
    return _show(visit)


@org_page(FORM, Power.MANAGE)
def new_project(visit: Visit) -> HttpResponse:
    form = ProjectForm(visit)
    if made := form.submit(lambda books: operations.create_project(books, visit.actor, **form.cleaned_data)):
        return done(visit, visit.url("projects"), f"Created the project {made.slug}.")
    return _show(visit, form=form, creating=True)


@org_page(FORM, Power.MANAGE)
def delete_project(visit: Visit, project: str) -> HttpResponse:
    if visit.posted:
        visit.write(lambda books: operations.delete_project(books, visit.actor, project))
        return done(visit, visit.url("projects"), f"Deleted the project {project}.")
    _require_project(visit, project)
    return _show(visit, deleting_project=project, ending=_unreleased(visit, project=project))


@org_page(FORM, Power.MANAGE)
def new_key(visit: Visit, project: str) -> HttpResponse:
    _require_project(visit, project)
    form = KeyForm(visit)
    made = form.submit(
        lambda books: operations.create_key(books, visit.actor, project=project, **form.cleaned_data)
    )
    if made:
        # No redirect: the secret would have to be stored to outlive one.
        return _show(visit, new_key=made[0], secret=made[1])
    return _show(visit, form=form, adding_key_to=project)


@org_page(FORM, Power.MANAGE)
def delete_key(visit: Visit, key_id: str) -> HttpResponse:
    key = _key(visit, key_id)
    if visit.posted:
        visit.write(lambda books: operations.delete_key(books, visit.actor, key_id))
        return done(visit, visit.url("projects"), f"Deleted the key “{key.name}”.")
    return _show(visit, deleting_key=key_id, ending=_unreleased(visit, key=key_id))


@org_page(FORM, Power.MANAGE)
def stop_key(visit: Visit, key_id: str) -> HttpResponse:
    key = _key(visit, key_id)
    form = StopForm(visit)
    if form.submit(lambda books: operations.stop_key(books, visit.actor, key_id, **form.cleaned_data)):
        return done(visit, visit.url("projects"), f"Stopped the key “{key.name}”.")
    live = sessions(visit.actor, key=key_id, status=Session.Status.LIVE).count()
    return _show(visit, form=form, stopping_key=key_id, ending=live)


@org_page(ACT, Power.MANAGE)
def start_key(visit: Visit, key_id: str) -> HttpResponse:
    key = visit.write(lambda books: operations.start_key(books, visit.actor, key_id))
    return done(visit, visit.url("projects"), f"Started the key “{key.name}” again.")


@org_page(FORM, Power.MANAGE)
def rotate_key(visit: Visit, key_id: str) -> HttpResponse:
    if visit.posted:
        _, secret = visit.write(lambda books: operations.rotate_key(books, visit.actor, key_id))
        return _show(visit, rotated_key=key_id, secret=secret)
    return _show(visit, rotating_key=_key(visit, key_id).id)


def _key(visit: Visit, key_id: str) -> Key:
    return one(queries.keys(visit.actor), key_id, "key")


def _show(visit: Visit, **context: Any) -> HttpResponse:
    keys: dict[str, list[Key]] = defaultdict(list)
    if visit.actor.manages:
        for key in queries.keys(visit.actor).order_by("-id"):
            keys[key.project].append(key)
    rows = [(project, keys[project.slug]) for project in queries.projects(visit.actor).order_by("-id")]
    return show(visit, "projects", projects=rows, **context)


def _require_project(visit: Visit, slug: str) -> None:
    if not queries.projects(visit.actor).filter(slug=slug).exists():
        raise NotFound.of("project")


def _unreleased(visit: Visit, **only: str) -> int:
    return sessions(visit.actor, **only).exclude(status=Session.Status.RELEASED).count()
