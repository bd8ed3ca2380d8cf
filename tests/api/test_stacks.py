BOT = {"scope": "client", "target": "Bot", "period": "daily", "limit": "10", "notifyAt": [75]}
DOCS = {"scope": "server", "target": "docs", "callsPerMinute": 60}


def apply(acme, **stack):
    return [
        (change["change"], change["target"]) for change in acme.owner.post("/v1/apply", **stack)["changes"]
    ]


def test_applying_twice_changes_nothing(acme):
    assert apply(acme, budgets=[BOT], rateLimits=[DOCS]) == [("created", "bot"), ("created", "docs")]
    log = acme.owner.list("/v1/activity")

    assert apply(acme, budgets=[BOT], rateLimits=[DOCS], timezone="Asia/Tokyo") == [
        ("unchanged", "bot"),
        ("unchanged", "docs"),
    ]
    assert acme.owner.list("/v1/activity") == log


def test_an_entry_changes_or_deletes_its_own_block_budget(acme):
    apply(acme, budgets=[BOT, BOT | {"period": "weekly"}])
    acme.budget("3", "client", target="bot", period="weekly", action="notify")

    changes = apply(
        acme,
        budgets=[
            {"scope": "client", "target": "bot", "period": period, "limit": limit}
            for period, limit in [("daily", 20), ("weekly", None), ("hourly", None)]
        ],
    )

    assert [change for change, _ in changes] == ["updated", "deleted", "unchanged"]
    left = acme.owner.list("/v1/budgets", scope="client", target="bot")
    assert [(budget["limit"], budget["notifyAt"]) for budget in left] == [("3.00", [100]), ("20.00", [75])]


def test_a_stack_applies_whole_or_not_at_all(acme):
    budgets = [BOT, BOT | {"target": "bot"}, BOT | {"scope": "project"}]

    problem = acme.owner.post("/v1/apply", 400, budgets=budgets, rateLimits=[DOCS, DOCS | {"scope": "key"}])

    assert [error["pointer"] for error in problem["errors"]] == [
        "/budgets/1",
        "/budgets/2/target",
        "/rateLimits/1/target",
    ]
    assert acme.owner.get("/api/limits") == {"configured": False, "entries": []}


def test_pruning_spares_what_a_file_cannot_state_and_a_dry_run_only_tells(acme):
    apply(acme, budgets=[BOT, BOT | {"target": "old"}], rateLimits=[DOCS])
    acme.budget("100")
    acme.budget("5", "project", target="proxima", action="notify")
    expected = [("unchanged", "bot"), ("deleted", "old"), ("deleted", "docs")]

    assert apply(acme, budgets=[BOT], prune=True, dryRun=True) == expected
    assert apply(acme, budgets=[BOT], prune=True) == expected

    assert [entry["key"] for entry in acme.owner.get("/api/limits")["entries"]] == ["bot", "acme", "proxima"]


def test_the_report_has_gridctls_form(acme):
    apply(acme, budgets=[BOT], rateLimits=[DOCS], timezone="America/New_York")
    acme.key.spend("9", client="bot")
    acme.key.hold("0.50", client="bot")

    assert acme.owner.get("/api/limits") == {
        "configured": True,
        "entries": [
            {
                "kind": "budget",
                "scope": "client",
                "key": "bot",
                "state": "warn",
                "budget": {
                    "max_usd": 10,
                    "spent_usd": 9,
                    "percent": 90,
                    "period": "daily",
                    "warn_at_percent": 75,
                    "window_start": "2027-01-15T00:00:00-05:00",
                    "window_end": "2027-01-16T00:00:00-05:00",
                },
            },
            {
                "kind": "rate",
                "scope": "server",
                "key": "docs",
                "state": "ok",
                "rate": {"calls_per_minute": 60, "burst": 10},
            },
        ],
    }


def test_the_report_keeps_every_digit(acme):
    acme.budget("99999999.999999999")

    text = acme.owner.request("GET", "/api/limits").text

    assert '"max_usd":99999999.999999999,"spent_usd":0,' in text
    assert "warn_at_percent" not in text


def test_the_report_leaves_out_what_the_caller_may_not_see(acme):
    apply(acme, budgets=[BOT, {"scope": "key", "target": acme.key.key_id, "limit": 1}], rateLimits=[DOCS])

    assert [entry["key"] for entry in acme.key.get("/api/limits")["entries"]] == [acme.key.key_id, "docs"]
    assert [entry["key"] for entry in acme.member.get("/api/limits")["entries"]] == ["docs"]
