from tests.server import races

CALL = {"meter": "llm", "amount": "0.01", "server": "github"}


def test_an_owners_rate_limit_is_exact_across_processes_and_a_restart_does_not_refill_it(site, tenant):
    tenant.owner.create("/v1/rate-limits", scope="server", target="github", callsPerMinute=1, burst=7)
    began = site.clock.now()
    assert races.flood(site, tenant, 30, "/v1/calls", **CALL) == {201: 7, 429: 23}

    site.servers[0].restart()
    # However long that took, it earns no token.
    site.clock.move_to(began)

    for key in site.everywhere(tenant.key, 3):
        assert key.create("/v1/calls", 429, **CALL)["code"] == "rate_limited"
    site.clock.advance(seconds=90)
    assert races.flood(site, tenant, 9, "/v1/calls", **CALL) == {201: 1, 429: 8}
    assert tenant.usage()["total"] == "0.08"
