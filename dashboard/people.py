"""An organisation's people and invitations."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse

from accounts import queries
from accounts.actors import Power
from accounts.models import Membership, Role
from core.links import public_url
from core.lookups import one
from core.refusals import InvalidState
from dashboard.access import FORM, READ, Visit, org_page
from dashboard.entry.forms import AddressField
from dashboard.entry.mail import can_mail, mail_invitation
from dashboard.forms import EngineForm
from dashboard.layout import done, show
from engine.operations import people as operations

ROLES = {
    Role.MEMBER: "Starts sessions, and sees usage without amounts.",
    Role.ADMIN: "Also sees amounts, and manages budgets, keys and people other than owners.",
    Role.OWNER: "Also makes, changes and removes owners.",
}


class RoleForm(EngineForm):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.MEMBER)

    def roles(self) -> dict[Role, str]:
        """Those on offer. The engine refuses the others, with the reason."""
        offered = queries.roles_managed_by(self.visit.actor.role)
        return {role: meaning for role, meaning in ROLES.items() if role in offered}


class InvitationForm(RoleForm):
    identifying_field = "email"
    field_order = ["email", "role"]

    email = AddressField(label="Email address")


@org_page(READ)
def people(visit: Visit) -> HttpResponse:
    return _show(visit)


@org_page(FORM, Power.MANAGE)
def invite(visit: Visit) -> HttpResponse:
    form = InvitationForm(visit)
    if made := form.submit(lambda books: operations.invite(books, visit.actor, **form.cleaned_data)):
        return _deliver(visit, *made)
    return _show(visit, form=form, inviting=True)


@org_page(FORM, Power.MANAGE)
def new_link(visit: Visit, member_id: str) -> HttpResponse:
    person = _person(visit, member_id)
    if not visit.posted:
        return _show(visit, renewing=person.id)
    return _deliver(
        visit, *visit.write(lambda books: operations.renew_invitation(books, visit.actor, person.id))
    )


@org_page(FORM, Power.MANAGE)
def change_role(visit: Visit, member_id: str) -> HttpResponse:
    person = _person(visit, member_id)
    form = RoleForm(visit, initial={"role": person.role})
    try:
        changed = form.submit(
            lambda books: operations.change_role(books, visit.actor, person.id, **form.cleaned_data)
        )
    except InvalidState as refusal:
        changed = None
        form.add_error("role", refusal.detail)
    if changed:
        return done(visit, visit.url("people"), f"The role of {changed.email} is now {changed.role}.")
    return _show(visit, form=form, changing=person.id)


@org_page(FORM)
def remove(visit: Visit, member_id: str) -> HttpResponse:
    person = _person(visit, member_id)
    if not visit.posted:
        return _show(visit, removing=person.id)
    try:
        person = visit.write(lambda books: operations.remove(books, visit.actor, member_id))
    except InvalidState as refusal:
        return done(visit, visit.url("people"), refusal.detail, messages.WARNING)
    if person.id == visit.actor.id:
        return done(visit, reverse("home"), f"You have left {visit.org.name}.")
    what = "Removed" if person.user_id else "Withdrew the invitation of"
    return done(visit, visit.url("people"), f"{what} {person.email}.")


def _person(visit: Visit, member_id: str) -> Membership:
    """Somebody whom the visitor may change, or the visitor."""
    person = one(queries.members(visit.actor), member_id, "member")
    if person.id != visit.actor.id:
        operations.require_power_over(visit.actor, person.role)
    return person


def _deliver(visit: Visit, invited: Membership, secret: str) -> HttpResponse:
    url = public_url(visit.request, f"/invite/{secret}")
    by_mail = visit.request.POST.get("by") == "email" and can_mail()
    if by_mail and mail_invitation(invited, org_name=visit.org.name, inviter=visit.actor.name, url=url):
        return done(visit, visit.url("people"), f"Emailed an invitation to {invited.email}.")
    # No redirect: the link would have to be stored to outlive one.
    return _show(visit, invited=invited, invite_url=url, mail_failed=by_mail)


def _show(visit: Visit, **context: Any) -> HttpResponse:
    everybody = sorted(
        queries.members(visit.actor), key=lambda each: (Role.values.index(each.role), each.email)
    )
    joined = [each for each in everybody if each.user_id]
    return show(
        visit,
        "people",
        joined=joined,
        pending=[each for each in everybody if not each.user_id],
        only_owner=[each.id for each in joined if each.role == Role.OWNER] == [visit.actor.id],
        managed_roles=queries.roles_managed_by(visit.actor.role),
        can_mail=can_mail(),
        **context,
    )
