def thresholds(acme):
    return [entry["data"]["percent"] for entry in reversed(acme.activity("budget.threshold"))]


def test_a_percentage_is_recorded_once_and_a_notify_budget_refuses_nothing(acme):
    budget = acme.budget("20", action="notify", notifyAt=[50, 90])
    acme.key.spend("9.99")
    assert thresholds(acme) == []

    for _ in range(3):
        acme.key.spend("0.01")
    assert thresholds(acme) == [50]
    acme.key.spend("100")

    assert thresholds(acme) == acme.refresh(budget)["notified"] == [50, 90]
    assert acme.activity("budget.threshold")[0]["data"]["budgetId"] == budget["id"]


def test_each_month_has_alerts_of_its_own(acme, clock):
    acme.budget("20", action="notify", notifyAt=[50, 90])
    acme.key.spend("19")

    clock.set("2027-02-03T00:00:00Z")
    acme.key.spend("18")
    acme.key.spend("1")

    assert thresholds(acme) == [50, 90, 50, 90]


def test_a_sessions_hold_counts_towards_an_alert_and_a_calls_does_not(acme):
    budget = acme.budget("0.24", notifyAt=[50])
    acme.key.hold("0.12")
    assert (thresholds(acme), acme.refresh(budget)["state"]) == ([], "warn")

    acme.key.start()

    assert thresholds(acme) == [50]


def test_a_new_or_lowered_budget_alerts_on_what_is_already_spent(acme):
    acme.key.spend("6")
    budget = acme.budget("10", notifyAt=[50, 90])
    assert budget["notified"] == [50]

    assert acme.owner.patch(f"/v1/budgets/{budget['id']}", limit="6")["notified"] == [50, 90]


def test_a_block_is_recorded_once_a_month(acme, clock):
    acme.budget("1")
    for _ in range(3):
        acme.key.spend("2", 402)
    assert len(acme.activity("budget.blocked")) == 1

    clock.set("2027-02-01T00:00:00Z")
    acme.key.spend("2", 402)

    assert len(acme.activity("budget.blocked")) == 2


def test_the_log_says_who_did_what_and_outlives_the_budget(acme, clock):
    path = f"/v1/budgets/{acme.budget('20')['id']}"
    clock.advance(days=1)
    acme.admin.patch(path, limit="40")
    clock.advance(days=1)
    acme.owner.delete(path)

    assert [entry["message"] for entry in reversed(acme.activity("budget"))] == [
        "owner@acme.example set the monthly budget of the organisation at $20.00. It blocks spending.",
        "admin@acme.example changed the monthly budget of the organisation: its limit from $20.00 to $40.00.",
        "owner@acme.example deleted the monthly budget of the organisation.",
    ]
    one_day = acme.owner.list("/v1/activity", **{"from": "2027-01-16", "to": "2027-01-17"})
    assert [entry["type"] for entry in one_day] == ["budget.updated"]
