import pytest


def take(key, status=201, **fields):
    return key.create("/v1/leases", status, **{"meter": "llm", **fields})


def report(key, lease, spent, status=200, step="report"):
    return key.post(f"/v1/leases/{lease['id']}/{step}", status, spent=spent, calls=3)


def figures(acme):
    usage = acme.usage()
    return usage["total"], usage["held"]


def test_a_lease_keeps_a_dollar_unspent_and_is_charged_as_it_reports(acme, clock):
    lease = take(acme.key, amount=50)
    assert (lease["status"], lease["granted"], lease["spent"]) == ("open", "1.00", "0.00")
    clock.advance(minutes=4)

    renewed = report(acme.key, lease, "0.30")

    assert (renewed["granted"], renewed["spent"], renewed["expiresAt"]) == (
        "1.30",
        "0.30",
        "2027-01-15T10:09:00Z",
    )
    assert figures(acme) == ("0.30", "1.00")
    assert report(acme.key, lease, "0.45", step="close")["status"] == "closed"
    assert figures(acme) == ("0.45", "0.00")


def test_a_grant_takes_at_most_half_of_the_tightest_window(acme):
    acme.budget("100")
    acme.budget("0.80", "client", target="bot", period="daily")
    acme.budget("0.01", action="notify")

    first, second = take(acme.key, client="Bot"), take(acme.key, client="bot")

    assert (first["granted"], second["granted"]) == ("0.40", "0.20")
    assert report(acme.key, first, "0.10")["granted"] == "0.50"
    assert take(acme.key, amount="0.05")["granted"] == "0.05"


def test_a_repeated_overtaken_or_idle_report_changes_nothing(acme):
    acme.budget("1")
    lease = take(acme.key)
    latest = report(acme.key, lease, "0.20")

    for spent in ("0.20", "0.10", "0.20"):
        assert report(acme.key, lease, spent) == latest

    closed = report(acme.key, lease, "0.20", step="close")
    assert report(acme.key, lease, "0.20", step="close") == report(acme.key, lease, "0.10") == closed
    report(acme.key, lease, "0.21", 409)
    assert figures(acme) == ("0.20", "0.00")


def test_an_idle_lease_grows_when_the_budget_does(acme):
    budget = acme.budget("0.10")
    lease = take(acme.key)
    acme.owner.patch(f"/v1/budgets/{budget['id']}", limit="10")

    assert report(acme.key, lease, "0")["granted"] == "1.00"


def test_the_last_of_a_budget_goes_through_holds(acme):
    acme.budget("0.000000001")

    assert take(acme.key, 409)["code"] == "lease_unavailable"
    acme.key.hold("0.000000001")


def test_a_lease_that_does_not_fit_the_next_hour_ends_but_stays_held(acme, clock):
    budget = acme.budget("0.12", period="hourly")
    clock.set("2027-01-15T10:54:58Z")
    acme.key.start()
    lease = take(acme.key)
    held = acme.refresh(budget)["held"]
    clock.set("2027-01-15T10:55:03Z")

    ending = report(acme.key, lease, "0")

    assert ending == lease | {"status": "ending"}
    assert acme.refresh(budget)["held"] == held
    acme.key.spend("0.10", 402)


CHANGES = {
    "a lower budget": lambda acme, operator: acme.budget("0.50"),
    "a stopped key": lambda acme, operator: acme.owner.put(f"/v1/keys/{acme.key.key_id}/stop"),
    "a deleted key": lambda acme, operator: acme.owner.delete(f"/v1/keys/{acme.key.key_id}"),
    "a rate limit": lambda acme, operator: acme.owner.create(
        "/v1/rate-limits", scope="project", target="proxima", callsPerMinute=60
    ),
    "a price": lambda acme, operator: operator.put("/v1/operator/meters/llm", price=1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_lease_ends_when_it_would_no_longer_be_granted(acme, operator, clock, change):
    lease = take(acme.key)
    CHANGES[change](acme, operator)
    clock.advance(seconds=5)

    ending = report(acme.key, lease, "0.10")

    assert (ending["status"], ending["granted"], ending["expiresAt"]) == (
        "ending",
        "1.00",
        lease["expiresAt"],
    )
    assert figures(acme) == ("0.10", "0.90")
    report(acme.key, lease, "0.15", step="close")
    assert figures(acme) == ("0.15", "0.00")


def test_no_lease_is_granted_past_a_rate_limit_a_price_or_a_stop(acme):
    acme.owner.create("/v1/rate-limits", scope="server", target="github", callsPerMinute=60)

    take(acme.key, 409, server="github")
    take(acme.key, 400, meter="quick_action")
    acme.owner.put(f"/v1/keys/{acme.key.key_id}/stop")
    take(acme.key, 403)


def test_a_forgotten_lease_frees_its_money_and_can_report_for_a_day(acme, clock):
    lease = take(acme.key)
    clock.advance(minutes=5)
    assert figures(acme) == ("0.00", "0.00")

    assert report(acme.key, lease, "1.50")["status"] == "expired"
    clock.advance(days=1, seconds=1)
    report(acme.key, lease, "2", 409)

    assert figures(acme) == ("1.50", "0.00")


def test_on_a_billable_meter_a_key_is_charged_only_what_was_granted(acme, operator, clock):
    operator.put("/v1/operator/meters/llm", billable=True)
    lease = take(acme.key)

    report(acme.key, lease, "1.01", 409)
    report(acme.key, lease, "1")
    clock.advance(minutes=5)
    report(acme.key, lease, "1.01", 409)

    assert acme.usage()["billable"] == "1.00"


def test_only_its_own_key_reports_on_a_lease_and_only_as_a_lease(acme):
    lease, hold = take(acme.key), acme.key.hold("1")

    report(acme.new_key(), lease, "0.10", 404)
    report(acme.key, hold, "0.10", 404)
    acme.key.post(f"/v1/holds/{lease['id']}/cancel", 404)


def test_a_stopped_key_can_report_no_more_than_it_was_granted(acme):
    lease = take(acme.key, amount="0.01")
    acme.owner.put(f"/v1/keys/{acme.key.key_id}/stop")

    report(acme.key, lease, "1000", 409)

    assert report(acme.key, lease, "0.01")["spent"] == "0.01"
