import pytest


def groups(report):
    return [(group["name"], group["amount"], group["held"]) for group in report["groups"]]


@pytest.fixture
def spent(acme, clock):
    acme.owner.create("/v1/projects", slug="vega")
    other = acme.new_key("crawler", "vega")
    acme.key.spend("2")
    clock.advance(days=1)
    other.create("/v1/calls", meter="quick_action", quantity=5)
    other.start()
    return other


@pytest.mark.parametrize(
    ("group_by", "first", "second"),
    [("project", "proxima", "vega"), ("key", "agent", "crawler"), ("day", "2027-01-15", "2027-01-16")],
)
def test_usage_is_grouped(acme, spent, group_by, first, second):
    report = acme.usage(groupBy=group_by)

    assert (report["total"], report["billable"], report["held"]) == ("2.05", "0.05", "0.12")
    assert groups(report) == [(first, "2.00", "0.00"), (second, "0.05", "0.12")]


def test_usage_is_filtered(acme, spent):
    assert acme.usage(project="vega")["total"] == acme.usage(key=spent.key_id)["total"] == "0.05"
    assert acme.usage(to="2027-01-16")["total"] == "2.00"
    assert acme.usage(**{"from": "2027-01-15T10:00:00.001Z"})["total"] == "0.05"


def test_a_key_is_told_only_of_its_own_usage(acme, spent):
    assert spent.get("/v1/usage")["total"] == "0.05"
    spent.get("/v1/usage", 400, key=acme.key.key_id)


def test_a_range_cuts_a_session_where_its_time_ran(acme, clock):
    acme.key.start()
    clock.advance(hours=2)

    assert (
        acme.usage(**{"from": "2027-01-15T10:15:00Z", "to": "2027-01-15T11:45:00+01:00"})["total"] == "0.06"
    )
    assert acme.owner.get("/v1/usage?to=2027-01-15T11:30:00+01:00")["total"] == "0.06"


@pytest.mark.parametrize(
    "query",
    [
        {"from": "yesterday"},
        {"to": "2020-01-01"},
        {"to": "9999-12-31"},
        {"groupBy": "colour"},
        {"projcet": "a"},
    ],
)
def test_a_bad_query_names_its_parameter(acme, query):
    assert acme.owner.get("/v1/usage", 400, **query)["errors"][0]["pointer"] == f"/{next(iter(query))}"


def test_the_default_meters(acme):
    meters = {
        meter["key"]: (meter["price"], meter["per"], meter["billable"])
        for meter in acme.key.list("/v1/meters")
    }

    assert meters == {
        "browser": ("0.12", 3600, True),
        "sandbox": ("0.36", 3600, True),
        "quick_action": ("0.01", 1, True),
        "proxy": ("10.00", 1_000_000_000, True),
        "llm": (None, 1, False),
        "tool": (None, 1, False),
        "other": (None, 1, False),
    }
