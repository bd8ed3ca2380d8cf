import pytest

COMMON, OWN = "/v1/operator/meters", "/v1/operator/orgs/acme/meters"


def price(api, key):
    return next(meter["price"] for meter in api.list("/v1/meters") if meter["key"] == key)


def test_an_organisations_own_price_beats_the_common_one(acme, stranger, operator):
    operator.put(f"{OWN}/quick_action", price="0.005")
    changed = operator.put(f"{COMMON}/quick_action", price="0.02")

    assert (changed["per"], changed["unit"], changed["product"], changed["billable"]) == (
        1,
        "action",
        "browsers",
        True,
    )
    assert (price(acme.owner, "quick_action"), price(stranger.key, "quick_action")) == ("0.005", "0.02")
    assert acme.key.create("/v1/calls", meter="quick_action")["charged"] == "0.005"
    assert price(acme.member, "quick_action") is None
    assert "$0.005" in acme.activity("meter.changed")[0]["message"]


def test_a_change_reprices_neither_the_past_nor_an_open_hold(acme, operator, clock):
    session = acme.key.start(timeout=3 * 3600)
    clock.advance(minutes=90)
    hold = acme.key.create("/v1/holds", meter="quick_action", quantity=2)
    clock.advance(seconds=1)

    for meter in ("browser", "quick_action", "proxy"):
        operator.put(f"{COMMON}/{meter}", price="1.20")

    assert acme.key.post(f"/v1/holds/{hold['id']}/settle", quantity=1)["charged"] == "0.01"
    events = [
        {
            "id": "before",
            "meter": "proxy",
            "quantity": 10**9,
            "time": "2027-01-15T11:00:00Z",
            "project": "proxima",
        },
        {"id": "after", "meter": "proxy", "quantity": 10**9},
    ]
    operator.post("/v1/operator/orgs/acme/usage", events=events)
    assert acme.usage(meter="proxy")["total"] == "11.20"
    clock.advance(hours=5)
    assert acme.refresh(session)["charged"] == "1.44"


def test_a_late_sweep_renews_at_the_price_of_the_time(acme, operator, clock):
    session = acme.key.start(timeout=2 * 3600)
    clock.advance(minutes=61)
    operator.put(f"{COMMON}/browser", price="5")
    clock.advance(hours=2)

    assert acme.refresh(session)["charged"] == "0.24"


def test_a_new_meter_can_be_for_sessions_or_calls(acme, stranger, operator):
    operator.put(f"{OWN}/gpu", price="2", per=3600, unit="Seconds", product="sandboxes")
    assert operator.put(f"{COMMON}/search")["billable"] is False

    assert acme.key.start("sandbox", meter="gpu")["held"] == "2.00"
    stranger.key.start("sandbox", meter="gpu", status=400)
    assert stranger.key.create("/v1/calls", meter="search", amount="0.10")["charged"] == "0.10"
    assert "gpu" in str(operator.list(OWN)) and "gpu" not in str(operator.list(COMMON))


def test_a_meter_priced_at_zero_always_fits(acme, operator):
    acme.key.spend("2")
    acme.budget("1")
    operator.put(f"{OWN}/browser", price=0)

    assert acme.key.start()["held"] == "0.00"


@pytest.mark.parametrize(
    ("key", "change", "pointer"),
    [
        ("browser", {"price": None}, "/price"),
        ("browser", {"unit": "minute"}, "/unit"),
        ("browser", {"product": "other"}, "/product"),
        ("browser", {"price": 1000, "per": 1}, "/price"),
        ("proxy", {"per": 0}, "/per"),
        ("proxy", {"price": -1}, "/price"),
        ("adjustment", {}, ""),
        ("GPU", {}, "/key"),
    ],
)
def test_a_meter_must_stay_usable(operator, key, change, pointer):
    assert operator.put(f"{COMMON}/{key}", 400, **change)["errors"][0]["pointer"] == pointer
