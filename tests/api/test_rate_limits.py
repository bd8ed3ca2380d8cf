import pytest

TAGS = {"client": "Claude Code", "server": "github", "tool": "search"}


def limit(acme, scope, target, rate=6, status=201, **terms):
    return acme.owner.create(
        "/v1/rate-limits", status, scope=scope, target=target, callsPerMinute=rate, **terms
    )


@pytest.mark.parametrize("scope", ["project", "key", "client", "server", "tool"])
def test_a_rate_limit_binds_its_own_scope(acme, clock, scope):
    acme.owner.create("/v1/projects", slug="vega")
    targets = {
        "project": "proxima",
        "key": acme.key.key_id,
        "client": "claude-code",
        "server": "github",
        "tool": "github__search",
    }
    limit(acme, scope, targets[scope], burst=2)
    acme.key.spend("1", **TAGS)
    acme.key.hold("1", **TAGS)

    refusal = acme.key.spend("1", 429, **TAGS)

    assert (refusal["code"], refusal["limit"], refusal["retryAfter"]) == (
        "rate_limited",
        "callsPerMinute",
        10,
    )
    acme.new_key(project="vega").spend("1", client="cursor", server="gitlab", tool="search")
    clock.advance(seconds=10)
    acme.key.spend("1", **TAGS)
    acme.key.spend("1", 429, **TAGS)


def test_sessions_take_tokens_but_renewals_and_settlements_do_not(acme, clock):
    path = f"/v1/rate-limits/{limit(acme, 'project', 'proxima', 1, burst=2)['id']}"
    session, hold = acme.member.start(timeout=7200, project="proxima"), acme.key.hold("1")

    acme.key.start(status=429)
    acme.key.post(f"/v1/holds/{hold['id']}/settle")
    clock.advance(hours=1)

    assert (acme.refresh(session)["status"], acme.owner.get(path)["tokens"]) == ("live", 2)


def test_rates_come_before_budgets_and_only_an_admission_takes_a_token(acme):
    acme.budget("1")
    wide = limit(acme, "project", "proxima", burst=5)
    limit(acme, "client", "bot", burst=1)

    acme.key.spend("2", 402, client="bot")
    acme.key.spend("1", client="bot", dryRun=True)
    acme.key.spend("1", client="bot")
    acme.key.spend("1", 429, client="bot")

    assert acme.owner.get(f"/v1/rate-limits/{wide['id']}")["tokens"] == 4


def test_the_wait_is_the_longest_of_all_that_refuse(acme):
    limit(acme, "project", "proxima", 60, burst=1)
    limit(acme, "client", "bot", 2, burst=1)
    acme.key.spend("1", client="bot")

    refusal = acme.key.spend("1", 429, client="bot")

    assert refusal["detail"] == "The rate limit on client bot allows 2 a minute. Try again in 30 s."


def test_a_lowered_rate_limit_counts_the_use_so_far_and_gives_a_true_wait(acme, clock):
    path = f"/v1/rate-limits/{limit(acme, 'key', acme.key.key_id, 600)['id']}"
    for _ in range(8):
        acme.key.spend("1")

    lowered = acme.owner.patch(path, callsPerMinute=7)

    assert (lowered["burst"], lowered["tokens"], lowered["state"]) == (5, 0, "exceeded")
    clock.advance(seconds=acme.key.spend("1", 429)["retryAfter"])
    acme.key.spend("1")


def test_no_other_edit_refills_a_bucket(acme, operator):
    path = f"/v1/rate-limits/{limit(acme, 'client', 'bot', burst=1)['id']}"
    acme.key.spend("1", client="bot")

    acme.owner.patch(path, callsPerMinute=12)
    acme.budget("100")
    acme.owner.delete(f"/v1/rate-limits/{limit(acme, 'client', 'other')['id']}")
    operator.patch("/v1/operator/orgs/acme/limits", createsPerMinute=600)

    assert acme.key.spend("1", 429, client="bot")["retryAfter"] == 5


def test_the_default_burst_follows_the_rate(acme):
    made = limit(acme, "server", "docs", 60)
    path = f"/v1/rate-limits/{made['id']}"

    bursts = [
        acme.owner.patch(path, **change)["burst"]
        for change in ({"callsPerMinute": 120}, {"burst": 3}, {"callsPerMinute": 90}, {"burst": None})
    ]

    assert [made["burst"], *bursts] == [10, 20, 3, 3, 15]
    assert acme.activity("rate_limit")[0]["message"].endswith("from 90 a minute (burst 3) to 90 (burst 15).")


def test_a_rate_limit_needs_a_target_of_its_own_and_goes_with_it(acme):
    limit(acme, "org", "acme", status=400)
    limit(acme, "project", "vega", status=400)
    limit(acme, "client", "bot", 0, status=400)
    limit(acme, "client", "Claude Code")
    limit(acme, "client", "claude-code", status=409)
    limit(acme, "project", "proxima")
    limit(acme, "key", acme.key.key_id)
    assert len(acme.new_key().list("/v1/rate-limits")) == 2

    acme.owner.delete("/v1/projects/proxima")

    assert [row["target"] for row in acme.member.list("/v1/rate-limits")] == ["claude-code"]
