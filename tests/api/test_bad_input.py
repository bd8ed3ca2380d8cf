import json

import pytest

MIB = 1024 * 1024


def send(api, path, text, status=400, method="POST"):
    return api.expect(status, method, path, content=text)


def pointers(problem):
    return [error["pointer"] for error in problem["errors"]]


@pytest.mark.parametrize(
    "number",
    [
        "-5",
        '"-5"',
        "NaN",
        '"NaN"',
        "Infinity",
        '"-Infinity"',
        "1e400",
        '"1e400"',
        "1e-400",
        "0.0000000001",
        "true",
        '""',
        '"12,50"',
        "[1]",
    ],
)
def test_a_bad_number_is_named_and_changes_nothing(acme, number):
    budget = acme.budget("5")
    hold = acme.key.hold("1")
    before = acme.refresh(budget)

    for api, method, path, others, field in [
        (acme.key, "POST", "/v1/calls", '"meter": "llm",', "amount"),
        (acme.key, "POST", "/v1/holds", '"meter": "quick_action",', "quantity"),
        (acme.key, "POST", f"/v1/holds/{hold['id']}/settle", "", "amount"),
        (acme.owner, "POST", "/v1/budgets", '"scope": "org", "action": "notify",', "limit"),
        (acme.owner, "PATCH", f"/v1/budgets/{budget['id']}", "", "limit"),
        (acme.key, "POST", "/v1/sessions", '"kind": "browser",', "timeoutSeconds"),
    ]:
        assert pointers(send(api, path, f'{{{others} "{field}": {number}}}', method=method)) == [f"/{field}"]

    assert acme.owner.list("/v1/budgets") == [before]


@pytest.mark.parametrize("number", ["0.000000001", '"0.000000001"', "1e-9", '"1E-9"', "0.00000000100"])
def test_a_number_is_read_exactly_however_it_is_written(acme, number):
    assert (
        send(acme.key, "/v1/calls", f'{{"meter": "llm", "amount": {number}}}', 201)["charged"]
        == "0.000000001"
    )


def test_the_largest_budget_keeps_every_digit(acme):
    assert (
        send(acme.owner, "/v1/budgets", '{"scope": "org", "limit": 99999999.999999999}', 201)["limit"]
        == "99999999.999999999"
    )
    assert pointers(acme.owner.create("/v1/budgets", 400, scope="org", limit="100000000.01")) == ["/limit"]


def test_every_fault_is_listed_and_a_misspelling_is_corrected(acme):
    problem = acme.owner.create("/v1/budgets", 400, scope="galaxy", limt="5", notifyAt=[50, 0])

    assert sorted(pointers(problem)) == ["/limit", "/limt", "/notifyAt/1", "/scope"]
    assert "Did you mean limit?" in problem["detail"]


@pytest.mark.parametrize(
    "body",
    ["{", "[]", "null", '"text"', b'{"meter": "\xff"}', "[" * 100_000, "9" * 10_000, "1e" + "9" * 30],
    ids=range(8),
)
def test_a_body_that_is_no_json_object_is_refused(acme, body):
    assert pointers(send(acme.key, "/v1/calls", body)) == [""]


def test_a_field_or_parameter_given_twice_is_refused(acme):
    assert pointers(send(acme.key, "/v1/calls", '{"meter": "llm", "amount": 1, "amount": 2}')) == ["/amount"]
    assert pointers(acme.owner.get("/v1/sessions?kind=browser&kind=sandbox", 400)) == ["/kind"]


def test_a_query_on_a_post_is_not_ignored(acme):
    assert pointers(acme.key.create("/v1/calls?dryRun=true", 400, meter="quick_action")) == ["/dryRun"]


def test_a_body_may_have_a_byte_order_mark_and_any_content_type(acme):
    body, form = (
        b'\xef\xbb\xbf{"meter": "quick_action"}',
        {"Content-Type": "application/x-www-form-urlencoded"},
    )

    assert acme.key.expect(201, "POST", "/v1/calls", content=body, headers=form)["charged"] == "0.01"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_is_read_whole_up_to_a_mebibyte(acme, chunked):
    def body(size):
        text = b'{"meter": "quick_action"}'.rjust(size)
        return iter([text[:10], text[10:]]) if chunked else text

    assert send(acme.key, "/v1/calls", body(MIB), 201)["charged"] == "0.01"
    assert send(acme.key, "/v1/calls", body(MIB + 1), 413)["code"] == "too_large"


@pytest.mark.parametrize("name", ["x" * 129, "a\nb", "a\x00b", "\x1b[31m", "\ud800", "", "  ", 7], ids=repr)
def test_a_name_is_one_short_line(acme, name):
    assert pointers(send(acme.owner, "/v1/keys", json.dumps({"project": "proxima", "name": name}))) == [
        "/name"
    ]


def test_a_name_may_be_any_text(acme):
    name = "<b>{名前}</b> 100% '; --"
    assert acme.owner.create("/v1/keys", project="proxima", name=name)["name"] == name
    assert name in acme.activity("key.created")[0]["message"]


@pytest.mark.parametrize(
    "metadata",
    [
        '{"a": "%s"}' % ("x" * 4090),
        '{"a": "\\u0000"}',
        '{"a": NaN}',
        '{"a": 99999999999999999999}',
        '{"a": %s}' % ("[" * 40 + "]" * 40),
        "[]",
    ],
    ids=range(6),
)
def test_metadata_is_a_small_json_object(acme, metadata):
    assert pointers(send(acme.key, "/v1/sessions", f'{{"kind": "browser", "metadata": {metadata}}}')) == [
        "/metadata"
    ]


@pytest.mark.parametrize("query", [{"limit": 0}, {"limit": 201}, {"cursor": "nonsense"}, {"cursor": "a\x00"}])
def test_paging_has_its_limits(acme, operator, query):
    for api, path in [(acme.owner, "/v1/budgets"), (operator, "/v1/operator/orgs")]:
        assert pointers(api.get(path, 400, **query)) == [f"/{next(iter(query))}"]


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/nothing", 404, "not_found"),
        ("POST", "/v1/budgets/", 404, "not_found"),
        ("GET", "/v1/budgets/a%00b", 404, "not_found"),
        ("PUT", "/v1/budgets", 405, "method_not_allowed"),
    ],
)
def test_a_wrong_route_gets_a_problem_too(acme, method, path, status, code):
    response = acme.owner.request(method, path, headers={"Accept": "text/html"})

    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.headers["Content-Type"] == "application/problem+json"
