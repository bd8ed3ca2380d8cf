import pytest

from engine import tasks


def test_a_session_holds_its_first_hour(acme):
    budget = acme.budget("20")
    session = acme.key.start(timeout=7200, metadata={"job": 7, "ratio": 0.5})

    assert (session["status"], session["held"], session["charged"]) == ("live", "0.12", "0.00")
    assert (session["paidUntil"], session["expiresAt"]) == ("2027-01-15T11:00:00Z", "2027-01-15T12:00:00Z")
    assert (session["project"], session["key"]) == ("proxima", acme.key.key_id)
    assert acme.refresh(session)["metadata"] == {"job": 7, "ratio": 0.5}
    assert (acme.refresh(budget)["held"], acme.refresh(budget)["remaining"]) == ("0.12", "19.88")


def test_a_runaway_loop_is_billed_no_more_than_its_budget(acme, clock):
    acme.budget("7")
    sessions = [acme.key.start("sandbox", 86_400) for _ in range(19)]
    assert acme.key.start("sandbox", 86_400, status=402)["reason"] == "held"

    clock.advance(hours=1)
    tasks.sweep()

    assert {acme.refresh(session)["releaseReason"] for session in sessions} == {"budget_exceeded"}
    assert (acme.usage()["total"], acme.usage()["held"]) == ("6.84", "0.00")
    assert len(acme.activity("budget.blocked")) == 1


def test_the_older_session_gets_the_last_hour(acme, clock):
    acme.budget("0.40")
    first = acme.key.start(timeout=3 * 3600)
    clock.advance(seconds=1)
    second = acme.key.start(timeout=3 * 3600)

    clock.advance(hours=3)

    assert acme.refresh(first)["releasedAt"] == "2027-01-15T12:00:00Z"
    assert acme.refresh(second)["releasedAt"] == "2027-01-15T11:00:01Z"
    assert acme.usage()["total"] == "0.36"


def test_a_short_timeout_holds_only_its_own_time(acme, clock):
    session = acme.key.start(timeout=600)
    assert session["held"] == "0.02"

    clock.advance(seconds=599.999)
    assert acme.refresh(session)["status"] == "live"
    clock.advance(minutes=20)

    ended = acme.refresh(session)
    assert (ended["releaseReason"], ended["releasedAt"]) == ("timeout", "2027-01-15T10:10:00Z")
    assert (ended["charged"], ended["held"]) == ("0.02", "0.00")


def test_the_timeout_is_five_minutes_unless_given(acme):
    assert acme.key.create("/v1/sessions", kind="browser")["timeoutSeconds"] == 300


def test_an_extension_holds_what_it_adds_to_the_hour(acme):
    session = acme.key.start("sandbox", 1800)
    assert session["held"] == "0.18"

    extended = acme.key.post(f"/v1/sessions/{session['id']}/extend", addSeconds=7200)

    assert (extended["held"], extended["timeoutSeconds"]) == ("0.36", 9000)


def test_an_extension_that_does_not_fit_changes_nothing(acme):
    acme.budget("0.30")
    session = acme.key.start("sandbox", 1800)

    refusal = acme.key.post(f"/v1/sessions/{session['id']}/extend", 402, addSeconds=7200)

    assert refusal["required"] == "0.18"
    assert acme.refresh(session) == session


def test_no_timeout_passes_the_organisations_longest(acme):
    assert acme.key.start(timeout=86_401, status=400)["errors"][0]["pointer"] == "/timeoutSeconds"
    session = acme.key.start(timeout=86_400)
    refusal = acme.key.post(f"/v1/sessions/{session['id']}/extend", 400, addSeconds=1)
    assert refusal["errors"][0]["pointer"] == "/addSeconds"


def test_a_late_sweep_gives_a_punctual_ones_ledger(acme, clock):
    acme.budget("0.20")
    session = acme.key.start(timeout=3 * 3600)

    clock.advance(minutes=90)

    ended = acme.refresh(session)
    assert (ended["releaseReason"], ended["releasedAt"]) == ("budget_exceeded", "2027-01-15T11:00:00Z")
    assert acme.usage()["total"] == "0.12"
    assert acme.activity("session.released")[0]["time"] == "2027-01-15T11:00:00Z"


def test_time_is_counted_in_the_month_in_which_it_ran(acme, clock):
    clock.set("2027-01-31T23:40:00Z")
    budget = acme.budget("1")
    session = acme.key.start()
    clock.set("2027-02-01T00:10:00Z")

    acme.key.post(f"/v1/sessions/{session['id']}/release")

    assert acme.usage(**{"from": "2027-01-01", "to": "2027-02-01"})["total"] == "0.04"
    assert (acme.usage()["total"], acme.usage()["held"]) == ("0.02", "0.00")
    assert (acme.refresh(budget)["spent"], acme.refresh(budget)["held"]) == ("0.02", "0.00")


def test_a_release_charges_to_the_millisecond_and_only_once(acme, clock):
    session = acme.key.start()
    clock.advance(milliseconds=1500)

    released = acme.key.post(f"/v1/sessions/{session['id']}/release")
    clock.advance(minutes=5)

    assert (released["charged"], released["releaseReason"]) == ("0.00005", "requested")
    assert acme.key.post(f"/v1/sessions/{session['id']}/release") == released
    assert len(acme.activity("session.released")) == 1


def test_a_hibernated_session_costs_nothing_and_resumes_with_a_fresh_timeout(acme, clock):
    path = f"/v1/sessions/{acme.key.start(timeout=1800)['id']}"
    clock.advance(minutes=10)
    asleep = acme.key.post(f"{path}/hibernate")
    assert (asleep["charged"], asleep["held"], asleep["expiresAt"]) == ("0.02", "0.00", None)

    clock.advance(hours=5)
    awake = acme.key.post(f"{path}/resume")

    assert (awake["status"], awake["charged"], awake["held"]) == ("live", "0.02", "0.06")
    assert awake["expiresAt"] == "2027-01-15T15:40:00Z"


def test_a_resume_that_does_not_fit_leaves_the_session_asleep(acme):
    path = f"/v1/sessions/{acme.key.start()['id']}"
    asleep = acme.key.post(f"{path}/hibernate")
    acme.budget("0.05")

    acme.key.post(f"{path}/resume", 402)

    assert acme.key.get(path) == asleep
    assert acme.key.post(f"{path}/resume", timeoutSeconds=600)["held"] == "0.02"


@pytest.mark.parametrize(
    ("first", "then", "body"),
    [
        ("heartbeat", "resume", {}),
        ("hibernate", "extend", {"addSeconds": 60}),
        ("release", "resume", {}),
        ("release", "hibernate", {}),
        ("release", "extend", {"addSeconds": 60}),
    ],
)
def test_a_step_that_the_status_rules_out_is_a_conflict(acme, first, then, body):
    path = f"/v1/sessions/{acme.key.start()['id']}"
    acme.key.post(f"{path}/{first}")

    assert acme.key.post(f"{path}/{then}", 409, **body)["code"] == "invalid_state"


def test_a_session_ends_when_its_heartbeats_stop(acme, clock):
    path = f"/v1/sessions/{acme.key.start(idleTimeoutSeconds=60)['id']}"
    clock.advance(seconds=30)
    acme.key.post(f"{path}/heartbeat")

    clock.advance(minutes=10)
    ended = acme.key.post(f"{path}/heartbeat")

    assert (ended["releaseReason"], ended["releasedAt"]) == ("idle", "2027-01-15T10:01:30Z")
    assert ended["charged"] == "0.003"


def test_a_person_names_the_project(acme):
    assert acme.member.start(status=400)["errors"][0]["pointer"] == "/project"
    assert acme.member.start(project="nowhere", status=400)["errors"][0]["pointer"] == "/project"
    session = acme.member.start(project="proxima")
    assert (session["project"], session["key"], session["held"]) == ("proxima", None, None)


@pytest.mark.parametrize("meter", ["sandbox", "quick_action", "llm", "nothing"])
def test_a_browser_needs_a_browsers_meter(acme, meter):
    assert acme.key.start(meter=meter, status=400)["errors"][0]["pointer"] == "/meter"


def test_sessions_are_listed_newest_first_by_filter_and_page(acme):
    other = acme.new_key()
    ids = [acme.key.start()["id"], other.start("sandbox")["id"], acme.key.start()["id"]]
    acme.key.post(f"/v1/sessions/{ids[0]}/release")

    def listed(**filters):
        return [session["id"] for session in acme.owner.list("/v1/sessions", **filters)]

    assert listed(status="live") == [ids[2], ids[1]]
    assert listed(kind="sandbox") == listed(key=other.key_id) == [ids[1]]
    assert listed(project="elsewhere") == []
    first = acme.owner.get("/v1/sessions", limit=2)
    rest = acme.owner.get("/v1/sessions", limit=2, cursor=first["next"])
    assert [session["id"] for session in first["data"] + rest["data"]] == ids[::-1]
    assert rest["next"] is None


def test_the_fleet_sees_every_organisations_sessions_and_what_changed(acme, stranger, operator, clock):
    short, long = acme.key.start(timeout=60), stranger.key.start()
    clock.advance(minutes=5)

    live = operator.list("/v1/operator/sessions", status="live")
    changed = operator.list("/v1/operator/sessions", changedAfter="2027-01-15T10:04:00Z")

    assert [(session["id"], session["org"]) for session in live] == [(long["id"], "globex")]
    assert [(session["id"], session["releaseReason"]) for session in changed] == [(short["id"], "timeout")]


def test_the_fleet_heartbeats_releases_and_fails_sessions(acme, operator, clock):
    ran, failed = acme.key.start(idleTimeoutSeconds=400), acme.key.start()
    clock.advance(minutes=5)
    operator.post(f"/v1/operator/sessions/{ran['id']}/heartbeat")
    clock.advance(minutes=5)

    assert operator.post(f"/v1/operator/sessions/{ran['id']}/release")["charged"] == "0.02"
    ended = operator.post(f"/v1/operator/sessions/{failed['id']}/fail")

    assert (ended["releaseReason"], ended["charged"], ended["org"]) == ("failed", "0.00", "acme")
    assert acme.usage()["total"] == "0.02"
    operator.post(f"/v1/operator/sessions/{ran['id']}/fail", 409)
    operator.post("/v1/operator/sessions/ses_0/fail", 404)
