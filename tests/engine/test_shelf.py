"""Deciding on books that were kept from the last transaction."""

import pytest
from django.db import connection

from accounts.models import Organisation
from engine import shelf


@pytest.fixture
def budget(acme, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_AGE_SECONDS", 3600)
    made = acme.budget("1")
    for _ in range(2):
        acme.key.create("/v1/calls", meter="quick_action")
    return made


def test_a_lone_writer_does_not_read_its_key_and_budgets_again(acme, budget, django_assert_num_queries):
    # SQLite: the lock, the meter, four writes, and the savepoint and release of the test's transaction.
    with django_assert_num_queries(1 if connection.vendor == "postgresql" else 8):
        acme.key.create("/v1/calls", meter="quick_action")

    assert acme.refresh(budget)["spent"] == "0.03"


@pytest.mark.parametrize(("limit", "quantity", "status"), [("0.02", 1, 402), ("5", 200, 201)])
def test_books_that_another_process_has_overtaken_decide_nothing(acme, budget, limit, quantity, status):
    stale = shelf.take(Organisation.objects.get().id)
    acme.owner.patch(f"/v1/budgets/{budget['id']}", limit=limit)
    shelf.put(stale)

    acme.key.create("/v1/calls", status, meter="quick_action", quantity=quantity)

    assert acme.usage()["total"] == ("2.02" if status == 201 else "0.02")


def test_a_new_common_price_applies_at_once(acme, operator, budget):
    operator.put("/v1/operator/meters/quick_action", price="0.50")

    assert acme.key.create("/v1/calls", meter="quick_action")["charged"] == "0.50"
