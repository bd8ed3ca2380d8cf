import pytest


def test_an_owner_creates_lists_changes_and_deletes_a_budget(kuiper, acme):
    said = kuiper(
        "budgets create --scope project -p proxima --limit '$1,200.50' --notify-at '50%, 90%'"
    ).stdout
    [budget] = acme.owner.list("/v1/budgets")
    assert (budget["target"], budget["limit"], budget["notifyAt"]) == ("proxima", "1200.50", [50, 90])
    assert f"Created {budget['id']}: $1,200.50 monthly for project proxima. It blocks spending." in said

    acme.key.spend("700")
    acme.key.start()
    assert " ".join(kuiper("budgets").stdout.splitlines()[1].split()) == (
        f"{budget['id']} project proxima monthly block $700.00 $0.12 $1,200.50 58.3% 50% (sent), 90% warn"
    )
    assert kuiper.json("budget") == acme.owner.get("/v1/budgets")

    changed = kuiper.json(f"budgets set {budget['id']} --limit 40")
    assert (changed["limit"], changed["spent"], changed["notifyAt"]) == ("40.00", "700.00", [50, 90])
    assert kuiper.json(f"budget set {budget['id']} --notify-at none")["notifyAt"] == []
    assert kuiper.json(f"budgets set {budget['id']} --action Notify")["action"] == "notify"

    assert kuiper.json(f"budgets rm {budget['id']}") == {"id": budget["id"], "deleted": True}
    assert acme.owner.list("/v1/budgets") == []
    assert "kuiper budgets create" in kuiper("budgets").stderr


@pytest.mark.parametrize("scope", ["org", "project -p proxima", "key --key agent"])
def test_a_limit_of_zero_refuses_a_quick_action(kuiper, acme, scope):
    assert "refuses new work" in kuiper(f"budgets create --scope {scope} --limit 0").stderr
    assert acme.key.create("/v1/calls", 402, meter="quick_action")["code"] == "budget_exceeded"
    assert "exceeded, refusing" in kuiper("budgets").stdout


def test_a_limit_can_be_cut_to_zero(kuiper, acme):
    assert kuiper.json(f"budgets set {acme.budget('5')['id']} --limit 0")["limit"] == "0.00"


def test_a_limit_arrives_exactly(kuiper):
    for typed, stored in (("99999999.999999999", "99999999.999999999"), (".000000001", "0.000000001")):
        budget = kuiper.json(f"budgets create --scope org --limit {typed}")
        assert budget["limit"] == stored
        assert stored.partition(".")[2] in kuiper("budgets").stdout
        kuiper(f"budgets rm {budget['id']}")


def test_a_bad_number_names_its_option_and_changes_nothing(kuiper, acme):
    budget = acme.budget("5")
    for command in ("budgets create --scope project -p proxima", f"budgets set {budget['id']}"):
        for bad in ("-5", "NaN", "Infinity", "1e400", "0.0000000001", "''"):
            assert "--limit" in kuiper(f"{command} --limit {bad}", status=2).stderr
        assert "ambiguous" in kuiper(f"{command} --limit 12,50", status=2).stderr
        assert "--limt" in kuiper(f"{command} --limt 5", status=2).stderr
        assert "--notify-at" in kuiper(f"{command} --limit 7 --notify-at 50,150", status=2).stderr
        too_large = kuiper.json(f"{command} --limit 100000001", status=1)
        assert too_large["errors"][0]["pointer"].endswith("/limit")
    assert acme.owner.list("/v1/budgets") == [budget]


def test_flags_that_disagree_with_the_scope_are_bad_usage(kuiper, acme):
    for flags, advice in {
        "--scope org -p proxima": "--scope project",
        "--scope project -p proxima --key agent": "--scope key",
        "--scope project": "Say which project",
        "--scope key": "Say which key",
    }.items():
        assert advice in kuiper(f"budgets create {flags} --limit 5", status=2).stderr
    assert acme.owner.list("/v1/budgets") == []
    assert "Say what to change" in kuiper(f"budgets set {acme.budget('5')['id']}", status=2).stderr


def test_a_refusal_exits_1_with_the_reason(kuiper, acme, stranger):
    existing = acme.budget("5")
    refused = kuiper("budgets create --scope org --limit 9", status=1)
    assert refused.stdout == ""
    assert existing["id"] in refused.stderr
    assert kuiper.json(f"budgets rm {stranger.budget('5')['id']}", status=1)["code"] == "not_found"
