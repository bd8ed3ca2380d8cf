"""Finding a runaway: the keys that spent or hold the most just now."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count

from accounts.actors import Actor, Power
from accounts.models import Key
from billing import ledger
from budgets.models import Hold
from core.clock import HOUR, MILLISECOND
from dashboard.meters import Bar, bar
from dashboard.usage.selection import Selection
from sessions.models import Session

MOST_LISTED = 25


class KnownKey(NamedTuple):
    id: str
    name: str
    project: str
    stopped_at: datetime | None


@dataclass(frozen=True, slots=True)
class Suspect:
    key_id: str
    name: str
    # None once it is deleted.
    key: KnownKey | None
    spent_nanos: int
    held_nanos: int
    open_holds: int
    live_sessions: int
    bar: Bar | None


@dataclass(frozen=True, slots=True)
class LastHour:
    # With what people spent without a key.
    spent_nanos: int
    suspects: list[Suspect]
    left_out: int


def known_keys(actor: Actor) -> dict[str, KnownKey]:
    rows = Key.of(actor.org_id).filter(deleted_at=None).values_list(*KnownKey._fields)
    return {row[0]: KnownKey(*row) for row in rows}


def live_sessions(actor: Actor, chosen: Selection) -> Counter[str]:
    """By key."""
    live = Session.of(actor.org_id).filter(status=Session.Status.LIVE, **chosen.columns)
    return Counter(dict(live.values_list("key_id").annotate(Count("pk"))))


def last_hour(
    actor: Actor, chosen: Selection, keys: dict[str, KnownKey], held: list[ledger.Row], live: Counter[str]
) -> LastHour:
    actor.require(Power.MANAGE)
    now, only = chosen.now, chosen.columns
    spent = ledger.spending(actor.org_id, now - HOUR, now + MILLISECOND, now, ["key_id", "key_name"], **only)
    open_holds = Hold.of(actor.org_id).filter(status=Hold.Status.OPEN, **only)
    hold_counts = Counter(dict(open_holds.values_list("key_id").annotate(Count("pk"))))
    names: dict[str, str] = {}
    amounts: Counter[str] = Counter()
    holds: Counter[str] = Counter()
    for sums, rows in ((amounts, spent), (holds, held)):
        for row in rows:
            names[row["key_id"]] = row["key_name"]
            sums[row["key_id"]] += row["nanos"]
    for key in keys.values():
        if key.id in hold_counts or key.id in live or _is_wanted_while_idle(key, chosen):
            names[key.id] = key.name
    names.pop("", None)

    sizes = {key_id: amounts[key_id] + holds[key_id] for key_id in names}
    ranked = sorted(names, key=lambda k: (-sizes[k], -live[k], -hold_counts[k], names[k], k))
    suspects = [
        Suspect(
            key_id=key_id,
            name=names[key_id],
            key=keys.get(key_id),
            spent_nanos=amounts[key_id],
            held_nanos=holds[key_id],
            open_holds=hold_counts[key_id],
            live_sessions=live[key_id],
            bar=bar(amounts[key_id], holds[key_id], sizes[ranked[0]]),
        )
        for key_id in ranked[:MOST_LISTED]
    ]
    return LastHour(amounts.total(), suspects, len(ranked) - len(suspects))


def _is_wanted_while_idle(key: KnownKey, chosen: Selection) -> bool:
    """A key that is asked for by its id, or one just stopped, whose Start must stay where its Stop was."""
    if "key" in chosen.filters:
        return key.id == chosen.filters["key"]
    just_stopped = key.stopped_at is not None and key.stopped_at > chosen.now - HOUR
    return just_stopped and chosen.filters.get("project", key.project) == key.project
