import pytest


def terms(budget):
    return [budget[name] for name in ("scope", "target", "limit", "action", "notifyAt")]


def test_an_amount_alone_makes_a_budget_that_blocks_the_whole_organisation(acme, owner):
    page = owner.fill("budgets/new", limit=" $1,200.50 ")

    [budget] = acme.owner.list("/v1/budgets")
    assert terms(budget) == ["org", None, "1200.50", "block", [50, 90]]
    assert "$0.00 of $1,200.50" in page.one(id=budget["id"]).text
    assert "Saved the monthly budget of the organisation." in page.text


def test_an_admin_sets_an_alerting_budget_from_a_projects_own_link(acme, admin):
    admin.fill("budgets/new?scope=project:proxima", limit="20 USD", action="notify", notify_at="90% 25%")

    assert terms(acme.owner.list("/v1/budgets")[0]) == ["project", "proxima", "20.00", "notify", [25, 90]]


@pytest.mark.parametrize(
    "choice",
    [
        {"scope": "org"},
        {"scope": "project:proxima"},
        {"scope": "key:{}"},
        {"tag": "client", "target": " Claude Code "},
        {"tag": "server", "target": "github"},
        {"tag": "tool", "target": "github__search"},
    ],
)
def test_zero_is_a_limit_at_each_scope(acme, owner, choice):
    fields = {name: value.format(acme.key.key_id) for name, value in choice.items()}
    question = owner.fill("budgets/new", limit="0", **fields).one("form", id="form")
    page = owner.send(question, confirmed=question.one(name="confirmed").attrs["value"])

    [budget] = acme.owner.list("/v1/budgets")
    assert budget["scope"] == (choice.get("tag") or choice["scope"].partition(":")[0])
    assert "It has nothing left, so it blocks new work" in page.text
    assert "Blocking $0.00 of $0.00" in page.one(of_class="meter").text
    acme.key.create(
        "/v1/calls", 402, meter="quick_action", client="claude_code", server="github", tool="search"
    )
    assert "is blocking work" in owner.open("usage").banners[0]


def test_a_bad_value_is_explained_beside_its_field_and_what_was_typed_is_kept(acme, owner):
    for name, typed, reason in [
        ("limit", "", "Enter an amount"),
        ("limit", "-5", "negative"),
        ("limit", "12,50", "ambiguous"),
        ("limit", "NaN", "not an amount"),
        ("limit", "1e400", "not an amount"),
        ("limit", "5\0", "not an amount"),
        ("limit", "0.0000000001", "more than 9 decimals"),
        ("limit", "100,000,000.01", "at most $100,000,000.00"),
        ("limit", "9" * 5000, "at most 600 characters"),
        ("notify_at", "50, 101", "from 1 to 100"),
    ]:
        page = owner.fill("budgets/new", 400, **{"limit": "5", name: typed})

        assert reason in page.error(name)
        assert page.one("input", name=name, autofocus=None).attrs.get("value", "") == typed
    assert acme.owner.list("/v1/budgets") == []


def test_another_organisations_key_is_no_scope(acme, stranger, owner):
    page = owner.fill("budgets/new", 400, scope=f"key:{stranger.key.key_id}", limit="5")

    assert "doesn't exist" in page.error("scope")


def test_a_second_budget_of_a_kind_is_refused_beside_the_field_that_makes_it_so(acme, owner):
    acme.budget("5")
    alerting = acme.budget("3", action="notify")

    assert "already a monthly block budget" in owner.fill("budgets/new", 400, limit="9").error("scope")
    assert "already" in owner.fill(f"budgets/{alerting['id']}/edit", 400, action="block").error("action")
    assert acme.refresh(alerting) == alerting


def test_saving_an_untouched_form_changes_nothing(acme, owner):
    budget = acme.budget("0.000031501", action="notify", notifyAt=[5, 100])

    owner.fill(f"budgets/{budget['id']}/edit")

    assert acme.refresh(budget) == budget
    assert acme.activity("budget.updated") == []


def test_raising_a_budget_admits_work_again_and_takes_its_banner_down(acme, owner):
    budget = acme.budget("1", notifyAt=[50])
    acme.key.spend("2", 402)

    page = owner.fill(f"budgets/{budget['id']}/edit", limit="40", notify_at="")

    assert page.banners == []
    assert terms(acme.refresh(budget)) == ["org", None, "40.00", "block", []]
    acme.key.spend("2")


def test_a_budget_is_deleted_only_once_that_is_confirmed(acme, owner):
    budget = acme.budget("1")

    question = owner.open(f"budgets/{budget['id']}/delete").one(id=budget["id"]).one("form")
    assert acme.refresh(budget) == budget

    assert "No budgets yet" in owner.send(question).text
    assert acme.owner.list("/v1/budgets") == []
