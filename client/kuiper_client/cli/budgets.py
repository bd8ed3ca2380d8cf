from enum import StrEnum
from typing import Annotated

import typer

from kuiper_client import routes
from kuiper_client.amounts import format_dollars, parse_amount, parse_percentages
from kuiper_client.cli.connecting import connected
from kuiper_client.cli.groups import ListingGroup
from kuiper_client.cli.keys import find_key_id
from kuiper_client.cli.options import AsJson, KeyReference, ProjectSlug, parsed
from kuiper_client.cli.output import Cell, Coloured, print_json, print_table, remark, report, when
from kuiper_client.resources import Budget

app = typer.Typer(cls=ListingGroup, help="List, create, change and delete budgets. Also `kuiper budget`.")


class Scope(StrEnum):
    ORG = "org"
    PROJECT = "project"
    KEY = "key"


class Action(StrEnum):
    BLOCK = "block"
    NOTIFY = "notify"


BudgetId = Annotated[str, typer.Argument(metavar="BUDGET", help="Its id (bud_…).")]
_LIMIT = typer.Option(metavar="DOLLARS", help="Such as 20 or '$1,200.50'. Zero is a limit too.")
_ACTION = typer.Option(case_sensitive=False, help="Refuse what doesn't fit, or only alert.")
NotifyAt = Annotated[
    str | None, typer.Option(metavar="PERCENTAGES", help="When to alert, such as 50,90, or none.")
]


@app.command("list")
def list_budgets(as_json: AsJson = False) -> None:
    """Show each budget's spend, limit and alerts. This is what `kuiper budgets` alone does."""
    with connected(as_json) as kuiper:
        budgets = kuiper.collect(routes.budgets())
    if as_json:
        print_json(budgets.raw)
    elif budgets.data:
        print_table(
            ["Id", "For", "Period", "Action", "Spent", "Held", "Limit", "Used", "Alerts", "State"],
            [_row(budget) for budget in budgets.data],
            right={"Spent", "Held", "Limit", "Used"},
        )
    else:
        remark(
            "No budgets. An owner or admin can set one with: kuiper budgets create --scope org --limit 200"
        )


@app.command()
def create(
    scope: Annotated[Scope, typer.Option(case_sensitive=False, help="Whose spending it counts.")],
    limit: Annotated[str, _LIMIT],
    project: ProjectSlug = None,
    key: KeyReference = None,
    action: Annotated[Action, _ACTION] = Action.BLOCK,
    notify_at: NotifyAt = None,
    as_json: AsJson = False,
) -> None:
    """Create a budget for each calendar month, in UTC."""
    _check_target(scope, project, key)
    dollars, percentages = parsed(parse_amount, limit, "--limit"), _percentages(notify_at)
    with connected(as_json) as kuiper:
        target = find_key_id(kuiper, key, project) if key else project
        budget = kuiper.send(
            routes.create_budget(
                scope=scope, target=target, limit=dollars, action=action, notify_at=percentages
            )
        )
    _report("Created", budget, as_json)


@app.command("set")
def change(
    budget_id: BudgetId,
    limit: Annotated[str | None, _LIMIT] = None,
    action: Annotated[Action | None, _ACTION] = None,
    notify_at: NotifyAt = None,
    as_json: AsJson = False,
) -> None:
    """Change a budget. What it has counted stays."""
    if (limit, action, notify_at) == (None, None, None):
        raise typer.BadParameter("Say what to change, with --limit, --action or --notify-at.")
    dollars = None if limit is None else parsed(parse_amount, limit, "--limit")
    percentages = _percentages(notify_at)
    with connected(as_json) as kuiper:
        budget = kuiper.send(
            routes.update_budget(budget_id, limit=dollars, action=action, notify_at=percentages)
        )
    _report("Changed", budget, as_json)


@app.command()
def rm(budget_id: BudgetId, as_json: AsJson = False) -> None:
    """Delete a budget. Its spend and its alerts stay on record."""
    budget_id = budget_id.strip()
    with connected(as_json) as kuiper:
        kuiper.send(routes.delete_budget(budget_id))
    report(as_json, {"id": budget_id, "deleted": True}, f"Deleted the budget {budget_id}.")


def _percentages(typed: str | None) -> list[int] | None:
    return None if typed is None else parsed(parse_percentages, typed, "--notify-at")


def _check_target(scope: Scope, project: str | None, key: str | None) -> None:
    """A flag that was ignored would leave a budget on something else than was meant."""
    if scope == Scope.KEY and not key:
        raise typer.BadParameter("Say which key, with --key.", param_hint="--scope key")
    if scope != Scope.KEY and key:
        raise typer.BadParameter("It goes with --scope key.", param_hint="--key")
    if scope == Scope.PROJECT and not project:
        raise typer.BadParameter("Say which project, with -p.", param_hint="--scope project")
    if scope == Scope.ORG and project:
        raise typer.BadParameter("It goes with --scope project.", param_hint="-p")


def _subject(budget: Budget) -> str:
    return "org" if budget.scope == "org" else f"{budget.scope} {budget.target_name}"


def _alerts(budget: Budget) -> str:
    reached = budget.notified or []
    return (
        ", ".join(f"{level}%{' (sent)' if level in reached else ''}" for level in budget.notify_at) or "none"
    )


def _row(budget: Budget) -> list[Cell]:
    limit = format_dollars(budget.limit, exact=True)
    state = f"{budget.state}, refusing" if budget.refusing else budget.state
    colour = "red" if budget.refusing else {"ok": "green", "warn": "yellow"}.get(budget.state, "red")
    return [
        budget.id,
        _subject(budget),
        budget.period,
        budget.action,
        format_dollars(budget.spent),
        format_dollars(budget.held),
        f"{limit} + {format_dollars(budget.extra, exact=True)}" if budget.extra else limit,
        None if budget.percent is None else f"{budget.percent:.1f}%",
        _alerts(budget),
        Coloured(state, colour),
    ]


def _report(verb: str, budget: Budget, as_json: bool) -> None:
    blocks = budget.action == Action.BLOCK
    subject = "the organisation" if budget.scope == "org" else _subject(budget)
    report(
        as_json,
        budget.raw,
        f"{verb} {budget.id}: {format_dollars(budget.limit, exact=True)} {budget.period} for {subject}. "
        f"It {'blocks spending' if blocks else 'only alerts'}. Alerts: {_alerts(budget)}.",
    )
    if blocks and budget.state == "exceeded":
        spent, held = format_dollars(budget.spent), format_dollars(budget.held)
        remark(
            f"It has nothing left, with {spent} spent and {held} held, so it refuses new work. "
            f"Its window ends at {when(budget.window_end)}."
        )
