"""What spent it: every ranking, from one reading of the month's daily totals."""

from collections import Counter
from dataclasses import dataclass

from accounts.actors import Actor
from billing.ledger import Row
from dashboard.meters import Bar, bar
from dashboard.scopes import TAGS
from dashboard.usage.selection import COLUMNS, Selection
from engine.usage import Group

# Keys choose their tags, so a ranking can be of any length.
MOST_RANKED = 50
RANKED_COLUMNS = [*COLUMNS.values(), "key_name"]


@dataclass(frozen=True, slots=True)
class Ranking:
    by: str
    # What it calls the money that has no such name.
    unnamed: str
    # Each with the address that filters by it, where there is one.
    rows: list[tuple[Group, Bar | None, str]]
    left_out: int


def rankings(actor: Actor, chosen: Selection, spent: list[Row], held: list[Row]) -> list[Ranking]:
    found = [_ranking(actor, chosen, by, spent, held) for by in COLUMNS]
    return [ranking for ranking in found if ranking]


def _ranking(actor: Actor, chosen: Selection, by: str, spent: list[Row], held: list[Row]) -> Ranking | None:
    column, name_column = COLUMNS[by], "key_name" if by == "key" else COLUMNS[by]
    names: dict[str, str] = {}
    amounts: Counter[str] = Counter()
    holds: Counter[str] = Counter()
    for sums, rows in ((amounts, spent), (holds, held)):
        for row in rows:
            names[row[column]] = row[name_column]
            sums[row[column]] += row["nanos"]
    if not any(value or by not in TAGS for value in names):
        return None
    groups = actor.shown([Group(value, name, amounts[value], holds[value]) for value, name in names.items()])
    # Sorted once the amounts are off, so that a member's order is that of the names.
    # Money without a name goes last and has no bar, since most has no tag and would dwarf the rest.
    groups.sort(key=lambda group: (not group.id, -_size(group), group.name, group.id))
    # Only those who manage keys are told their ids.
    filters = by not in chosen.filters and (by != "key" or actor.manages)
    ranked = [
        (
            group,
            bar(group.amount_nanos, group.held_nanos, _size(groups[0])) if group.id else None,
            chosen.url(**{by: group.id}) if group.id and filters else "",
        )
        for group in groups[:MOST_RANKED]
    ]
    return Ranking(by, "Without a key" if by == "key" else f"No {by}", ranked, len(groups) - len(ranked))


def _size(group: Group) -> int:
    return (group.amount_nanos or 0) + (group.held_nanos or 0)
