from typing import Any

from django import forms

from accounts import queries
from budgets.models import Budget
from core.money import to_text
from dashboard.access import Visit
from dashboard.forms import AmountField, EngineForm, PercentagesField


class BudgetForm(EngineForm):
    """The terms that can be changed."""

    renamed = {"target": "scope", "extra": "limit"}
    identifying_field = "action"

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

    @classmethod
    def editing(cls, visit: Visit, budget: Budget) -> "BudgetForm":
        initial = {
            "limit": to_text(budget.limit_nanos),
            "action": budget.action,
            "notify_at": ", ".join(f"{percent}%" for percent in budget.notify_at),
        }
        return cls(visit, initial=initial)

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        return {"limit_nanos": data["limit"], "action": data["action"], "notify_at": data["notify_at"]}


class NewBudgetForm(BudgetForm):
    identifying_field = "scope"
    field_order = ["scope"]

    # `org`, `project:<slug>` or `key:<id>`: one list needs no script to keep a second in step with it.
    scope = forms.ChoiceField(
        label="Scope", error_messages={"invalid_choice": "That project or key doesn't exist. Choose another."}
    )

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit, initial={"scope": visit.request.GET.get("scope", "org")})
        projects = queries.projects(visit.actor).order_by("slug")
        keys = queries.keys(visit.actor).order_by("project", "name")
        groups = {
            "Projects": [(f"project:{project.slug}", f"Project {project.slug}") for project in projects],
            "Keys": [(f"key:{key.id}", f"Key {key.name} in {key.project} (…{key.id[-4:]})") for key in keys],
        }
        scope = self.fields["scope"]
        assert isinstance(scope, forms.ChoiceField)
        scope.choices = [("org", "Whole organisation"), *(group for group in groups.items() if group[1])]

    def terms(self) -> dict[str, Any]:
        scope, _, target = self.cleaned_data["scope"].partition(":")
        return {"scope": scope, "target": target, **super().terms()}
