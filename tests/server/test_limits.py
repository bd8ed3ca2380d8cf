from functools import partial

from tests.server import races

BROWSER = {"kind": "browser", "timeoutSeconds": 3600}


def test_thirty_creates_at_once_take_exactly_the_slots_there_are(site, tenant):
    site.set_limits(tenant, concurrentBrowsers=4)

    assert races.flood(site, tenant, 30, "/v1/sessions", **BROWSER) == {201: 4, 429: 26}
    first, *_ = tenant.key.list("/v1/sessions")
    tenant.key.post(f"/v1/sessions/{first['id']}/hibernate")
    assert races.flood(site, tenant, 9, "/v1/sessions", **BROWSER) == {201: 1, 429: 8}

    assert len(tenant.owner.list("/v1/sessions", status="live")) == 4
    assert tenant.usage()["held"] == "0.48"


def test_the_create_rate_is_exact_and_a_restart_frees_no_token_or_slot(site, tenant):
    site.set_limits(tenant, createsPerMinute=1)
    began = site.clock.now()
    assert races.flood(site, tenant, 30, "/v1/sessions", kind="sandbox") == {201: 5, 429: 25}

    site.servers[0].restart()
    # However long that took, it earns no token.
    site.clock.move_to(began)

    keys = site.everywhere(tenant.key, 3)
    assert {key.start(status=429)["limit"] for key in keys} == {"createsPerMinute"}
    site.clock.advance(seconds=90)
    assert races.flood(site, tenant, 9, "/v1/sessions", kind="sandbox") == {201: 1, 429: 8}
    site.set_limits(tenant, createsPerMinute=300, concurrentSandboxes=6)
    site.clock.advance(seconds=10)
    assert {key.start("sandbox", status=429)["limit"] for key in keys} == {"concurrentSandboxes"}


def test_one_create_sent_many_times_at_once_makes_one_session(site, tenant):
    def send(key, body=BROWSER):
        return key.request("POST", "/v1/sessions", body, headers={"Idempotency-Key": "the-one"})

    keys = site.everywhere(tenant.key, 6)

    answers = races.at_once(site, tenant, [partial(send, key) for key in keys])
    answers += [send(key) for key in keys[:3]]

    [session] = tenant.owner.list("/v1/sessions")
    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {(201, session["id"])}
    assert sum("Idempotent-Replayed" not in answer.headers for answer in answers) == 1
    assert tenant.usage()["held"] == "0.12"
    for key in keys[:3]:
        changed = send(key, BROWSER | {"kind": "sandbox"})
        assert (changed.status_code, changed.json()["code"]) == (422, "idempotency_mismatch")
