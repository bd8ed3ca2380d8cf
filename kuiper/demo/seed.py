"""The demo's past, lived through the engine: founded a week ago, with its books wound on to now."""

from datetime import datetime, timedelta

from django.contrib.auth.hashers import make_password

from accounts.actors import SYSTEM, Actor
from accounts.models import User
from budgets import queries
from budgets.models import Budget
from core.clock import DAY, HOUR, start_of_month
from core.money import to_nanos
from engine import alerts, founding, overdue
from engine.books import Books
from engine.operations import budgets, holds, people, projects, sessions
from engine.operations.holds import Work

SLUG = "demo"
OWNER_EMAIL = "owner@demo.example"
DAYS = 7
# In its 59th minute.
LIVE_SESSION_AGE = timedelta(minutes=58, seconds=50)
# Less than a browser's hour.
LEFT_NANOS = to_nanos("0.04")


def seed(now: datetime) -> str:
    """In one transaction. Returns the secret of the key whose budget is nearly used up."""
    return founding.found(
        SYSTEM, slug=SLUG, name="Demo", at=now - (DAYS + 1) * DAY, then=lambda books: _live(books, now)
    )


def _live(books: Books, now: datetime) -> str:
    user = User.objects.create(email=OWNER_EMAIL, password=make_password(None))
    owner = Actor.for_person(people.add_founder(books, user))
    agent, secret = _project_with_key(books, owner, "proxima", "research-agent")
    runner, _ = _project_with_key(books, owner, "vega", "test-runner")
    budgets.create(books, owner, scope="org", limit_nanos=to_nanos("200"), action="notify", notify_at=[80])
    budgets.create(books, owner, scope="key", target=runner.id, limit_nanos=to_nanos("25"))
    tight = budgets.create(
        books,
        owner,
        scope="project",
        target="proxima",
        limit_nanos=to_nanos("20"),
        notify_at=[50, 90],
        timezone=_zone_with_time_left(now),
    )

    for days_ago in range(DAYS, 0, -1):
        _wind_to(books, now - days_ago * DAY)
        _a_days_work(books, agent, runner, busyness=1 + days_ago % 3)

    _wind_to(books, now - LIVE_SESSION_AGE)
    sessions.create(books, agent, kind="browser", timeout_seconds=3 * 3600)
    _wind_to(books, now)
    # How much of the past week lies in this month depends on the date, so the last call makes up the rest.
    budget = queries.view(Budget.of(books.org.id).get(pk=tight.id), owner, now)
    holds.call(books, agent, Work("llm", amount_nanos=(budget.remaining_nanos or 0) - LEFT_NANOS))
    _wind_to(books, now)
    return secret


def _project_with_key(books: Books, owner: Actor, slug: str, key_name: str) -> tuple[Actor, str]:
    projects.create_project(books, owner, slug=slug, name=slug.title())
    key, secret = projects.create_key(books, owner, project=slug, name=key_name)
    return Actor.for_key(key), secret


def _a_days_work(books: Books, agent: Actor, runner: Actor, busyness: int) -> None:
    sessions.create(books, agent, kind="browser", timeout_seconds=busyness * 2 * 3600)
    sessions.create(books, runner, kind="sandbox", timeout_seconds=busyness * 2700)
    for _ in range(busyness):
        holds.call(books, agent, Work("quick_action"))
        holds.call(books, agent, Work("llm", amount_nanos=to_nanos("0.93")))


def _wind_to(books: Books, instant: datetime) -> None:
    """What the writer does around each request, at a time of our choosing."""
    alerts.record_thresholds(books)
    books.flush()
    books.opened_at = instant
    while not overdue.catch_up(books):
        pass


def _zone_with_time_left(now: datetime) -> str:
    """A budget that starts afresh in a moment would refuse nothing. Hawaii's month ends ten hours later."""
    return "UTC" if start_of_month(now, 1) - now > 2 * HOUR else "Pacific/Honolulu"
