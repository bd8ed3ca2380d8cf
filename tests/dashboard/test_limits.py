ASK = "limits/requestsPerMinute/ask"


def test_each_limit_is_drawn_with_its_present_use(operator, acme, member):
    operator.patch("/v1/operator/orgs/acme/limits", concurrentBrowsers=5, concurrentSandboxes=1)
    for kind in ["browser"] * 4 + ["sandbox"]:
        acme.key.start(kind)

    page = member.open("limits")

    browsers = page.one(id="concurrentBrowsers")
    assert "Near the limit 4 of 5" in browsers.text
    assert browsers.one("rect", "spent").attrs["width"] == "80.0%"
    assert "At the limit 1 of 1" in page.one(id="concurrentSandboxes").text
    assert "300 a minute 5 of a burst of 50 in use" in page.one(id="createsPerMinute").text
    assert "6,000 a minute" in page.one(id="requestsPerMinute").text
    assert "24 hours" in page.one(id="maxTimeoutSeconds").text
    assert "ask owner@acme.example" in page.text


def test_a_stop_is_listed_and_the_sessions_that_it_ended_say_so(operator, acme, owner):
    session = acme.key.start()
    operator.put("/v1/operator/orgs/acme/stops/browsers", reason="Unpaid")

    page = owner.open("limits")

    assert page.one(id="browsers").text.endswith("reason: Unpaid Stopped")
    assert page.one(id="sandboxes").text == "Sandboxes Allowed"
    assert "The operator stopped all browsers" in owner.open("sessions").one(id=session["id"]).text


def test_an_admin_asks_for_more_and_sees_each_answer(operator, acme, admin):
    for typed, value, status, limit in [
        ("10,000", 10_000, "declined", "6,000"),
        (" 20\u202f000 ", 20_000, "approved", "20,000"),
    ]:
        page = admin.fill(ASK, value=typed, reason="A <launch>\r\nin May")
        assert f"Asked for {value:,}" in page.one(id="requestsPerMinute").text
        assert "yet to answer" in admin.fill(ASK, 400, value="30000", reason="Again").one(id="form").text
        request = acme.owner.list("/v1/limit-requests")[0]
        assert (request["value"], request["reason"]) == (value, "A <launch>\nin May")

        operator.patch(f"/v1/operator/limit-requests/{request['id']}", status=status, note="We <looked>")

        page = admin.open("limits")
        assert page.one(id=request["id"]).text.endswith(f"We <looked> {status.title()}")
        assert f"{limit} a minute" in page.one(id="requestsPerMinute").text


def test_a_bad_request_is_explained_beside_its_field_and_nothing_typed_is_lost(acme, owner):
    for fields, name, words in [
        ({"value": ""}, "value", "Enter a number"),
        ({"value": "10.000"}, "value", "not a whole number"),
        ({"value": "70,00"}, "value", "not a whole number"),
        ({"value": "-7000"}, "value", "not a whole number"),
        ({"value": "0"}, "value", "more than the present 6,000"),
        ({"value": "9" * 500}, "value", "at most 100,000,000"),
        ({"reason": " "}, "reason", "Give a reason"),
        ({"reason": "x" * 501}, "reason", "at most 500"),
        ({"reason": "a\x1bb"}, "reason", "Control characters"),
    ]:
        typed = {"value": "7,000", "reason": "A launch"} | fields
        page = owner.fill(ASK, 400, **typed)
        assert words in page.error(name)
        assert page.one("textarea").text == typed["reason"].strip()
    owner.open("limits/everything/ask", 404)
    assert acme.owner.list("/v1/limit-requests") == []
