"""The Budgets section's forms, which open in place on the Usage page, and closing a banner."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.actors import Power
from budgets import queries
from budgets.models import Budget, Dismissal
from budgets.queries import BudgetView
from dashboard.access import ACT, FORM, Visit, org_page
from dashboard.budget_forms import EditBudgetForm, NewBudgetForm
from dashboard.layout import done
from dashboard.scopes import tags_seen
from dashboard.usage import show_usage
from engine.books import Books
from engine.operations import budgets


@org_page(FORM, Power.MANAGE)
def new(visit: Visit) -> HttpResponse:
    form = NewBudgetForm(visit)
    if saved := form.submit(lambda books: budgets.create(books, visit.actor, **form.terms())):
        return _saved(visit, saved)
    return show_usage(visit, form=form, creating=True, tags_seen=tags_seen(visit))


@org_page(FORM, Power.MANAGE)
def edit(visit: Visit, budget_id: str) -> HttpResponse:
    form = EditBudgetForm(visit, queries.view(queries.budget(visit.actor, budget_id), visit.actor, visit.now))
    if saved := form.submit(lambda books: budgets.update(books, visit.actor, budget_id, **form.terms())):
        return _saved(visit, saved)
    return show_usage(visit, budget_id, form=form, editing=budget_id)


@org_page(FORM, Power.MANAGE)
def delete(visit: Visit, budget_id: str) -> HttpResponse:
    budget = queries.view(queries.budget(visit.actor, budget_id), visit.actor, visit.now)
    if not visit.posted:
        return show_usage(visit, budget_id, deleting=budget_id)
    visit.write(lambda books: budgets.delete(books, visit.actor, budget_id))
    return done(visit, f"{visit.url('usage')}#budgets", f"Deleted {budget.name}.")


@org_page(ACT)
def dismiss_banner(visit: Visit, alert_id: str) -> HttpResponse:
    """By the alert that the person saw, so that a newer one of the same budget stays up."""

    def dismiss(books: Books) -> None:
        for budget in queries.budgets(visit.actor).filter(alert_id=alert_id):
            Dismissal.of(books.org.id).update_or_create(
                org_id=books.org.id,
                membership_id=visit.actor.id,
                budget=budget,
                defaults={"alert_id": alert_id},
            )

    # Under the lock, since the budget could otherwise be deleted in between.
    visit.write(dismiss)
    back = visit.request.POST.get("next", "")
    if not (back.startswith("/") and url_has_allowed_host_and_scheme(back, None)):
        back = visit.url("usage")
    return redirect(back)


def _saved(visit: Visit, budget: BudgetView) -> HttpResponse:
    url = f"{visit.url('usage')}?budget={budget.id}#{budget.id}"
    if budget.state == "exceeded" and budget.action == Budget.Action.BLOCK:
        warning = f"Saved {budget.name}. It has nothing left, so it blocks new work from now on."
        return done(visit, url, warning, messages.WARNING)
    return done(visit, url, f"Saved {budget.name}.")
