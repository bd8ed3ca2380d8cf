import hashlib
from typing import Any

from django import forms

from budgets.models import Budget
from budgets.queries import BudgetView
from budgets.windows import PERIODS
from core.money import to_text
from core.validators import time_zones
from dashboard import scopes
from dashboard.access import Visit
from dashboard.forms import AmountField, EngineForm, PercentagesField, TimeZoneField
from dashboard.templatetags.windows import reset_time
from engine.books import Books
from engine.operations import budgets
from engine.preview import Preview, preview

# The fields that sit one step further in, each with what it holds when it is left alone.
FURTHER_IN = {"period": "monthly", "timezone": "UTC", "tag": "", "target": "", "extra": ""}


class BudgetForm(EngineForm):
    """The terms of both a new budget and an old one."""

    limit = AmountField(label="Amount")
    action = forms.ChoiceField(
        label="At the limit",
        choices=[(Budget.Action.BLOCK, "Block spending"), (Budget.Action.NOTIFY, "Only alert")],
        initial=Budget.Action.BLOCK,
        widget=forms.RadioSelect,
    )
    notify_at = PercentagesField(
        label="Alert at",
        required=False,
        initial="50%, 90%",
        help_text="Percentages of the limit. Each raises a banner once.",
    )
    timezone = TimeZoneField(
        label="Time zone", required=False, help_text="It resets by this clock. Type a city to find its zone."
    )

    def zones(self) -> list[str]:
        return list(time_zones().values())

    def opens_further(self) -> bool:
        return any(
            self[name].errors or (self[name].value() or usual) != usual
            for name, usual in FURTHER_IN.items()
            if name in self.fields
        )

    def save(self, books: Books) -> BudgetView:
        raise NotImplementedError

    def preview(self) -> Preview:
        return preview(self.visit.actor.org_id, self.visit.now, self.save)

    def bites(self, foreseen: Preview) -> bool:
        return foreseen.blocks_at_once or foreseen.sessions_ending > 0

    def fingerprint(self) -> str:
        """Sent with "Save anyway", so that it confirms only the terms that the warning was about."""
        return hashlib.sha256(repr(self.terms()).encode()).hexdigest()

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        return {
            "limit_nanos": data["limit"],
            **{name: data[name] for name in ("action", "notify_at", "timezone")},
        }


class EditBudgetForm(BudgetForm):
    identifying_field = "action"

    extra = AmountField(
        label="Extra",
        required=False,
        show_hidden_initial=True,
        widget=forms.TextInput({"inputmode": "decimal", "placeholder": "$0"}),
    )

    def __init__(self, visit: Visit, budget: BudgetView) -> None:
        initial = {
            "limit": to_text(budget.limit_nanos or 0),
            "action": budget.action,
            "notify_at": ", ".join(f"{percent}%" for percent in budget.notify_at),
            "timezone": "" if budget.timezone == "UTC" else budget.timezone,
            "extra": to_text(budget.extra_nanos) if budget.extra_nanos else "",
        }
        super().__init__(visit, initial=initial)
        lapses = reset_time(budget, visit.now)
        self.fields["extra"].help_text = f"On top of the amount, for this window only. It lapses {lapses}."
        self.budget = budget

    def save(self, books: Books) -> BudgetView:
        return budgets.update(books, self.visit.actor, self.budget.id, **self.terms())

    def bites(self, foreseen: Preview) -> bool:
        """A budget that blocks already bites anew only if it is lowered."""
        old, new = self.budget, foreseen.budget
        if old.action == Budget.Action.BLOCK and old.state == "exceeded" and _ceiling(new) >= _ceiling(old):
            return foreseen.sessions_ending > 0
        return super().bites(foreseen)

    def terms(self) -> dict[str, Any]:
        # Only if it was changed: a form left open past a reset mustn't renew the old extra.
        extra = (self.cleaned_data["extra"] or 0) if "extra" in self.changed_data else None
        return {"extra_nanos": extra, **super().terms()}


class NewBudgetForm(BudgetForm):
    identifying_field = "scope"
    field_order = ["scope"]

    scope = scopes.ScopeField(label="Scope")
    limit = AmountField(label="Amount", help_text="A month, unless you choose another period below.")
    period = forms.ChoiceField(
        label="Period",
        required=False,
        choices=[(period, "Per minute" if period == "minute" else period.title()) for period in PERIODS],
        initial="monthly",
        help_text="Each period is a budget of its own. A week starts on Monday.",
    )
    tag = forms.ChoiceField(
        label="What it counts",
        required=False,
        choices=[("", "Everything in the scope"), *((tag, f"Only one {tag}") for tag in scopes.TAGS)],
        help_text="A client, server or tool is counted across the whole organisation.",
    )
    target = scopes.TagNameField()

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit, initial={"scope": visit.request.GET.get("scope", "org")})
        scope = self.fields["scope"]
        assert isinstance(scope, forms.ChoiceField)
        scope.choices = [("org", "Whole organisation"), *scopes.projects_and_keys(visit)]

    def save(self, books: Books) -> BudgetView:
        return budgets.create(books, self.visit.actor, **self.terms())

    def clean(self) -> None:
        data = self.cleaned_data
        if data.get("tag") and data.get("scope", "org") != "org":
            fault = f"A {data['tag']}'s budget spans every project and key. Set Scope to Whole organisation."
            self.add_error("tag", fault)
        elif data.get("target") and data.get("tag") == "":
            self.add_error("tag", "Say whether the name is a client, a server or a tool, or clear it.")

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        scope, _, target = data["scope"].partition(":")
        return {
            "scope": data["tag"] or scope,
            "target": data["target"] or target,
            "period": data["period"] or "monthly",
            **super().terms(),
        }


def _ceiling(budget: BudgetView) -> int:
    return (budget.limit_nanos or 0) + (budget.extra_nanos or 0)
