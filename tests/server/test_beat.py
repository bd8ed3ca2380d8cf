from datetime import datetime

from tests.server import ledger
from tests.support.live_processes import wait_until


def check_that_hours_end_with_no_request(site):
    tenant = site.new_tenant()
    tenant.budget("0.40")
    older, younger = (tenant.key.start(timeout=3 * 3600) for _ in range(2))

    site.clock.advance(minutes=61)

    assert wait_until(lambda: ledger.release_reason_of(site, younger), "a release") == "budget_exceeded"
    assert ledger.release_reason_of(site, older) == ""
    assert ledger.charges_of(site, older) == ledger.charges_of(site, younger) == [120_000_000]

    renewed, released = tenant.refresh(older), tenant.refresh(younger)
    assert (renewed["status"], renewed["held"]) == ("live", "0.12")
    paid_for = datetime.fromisoformat(renewed["paidUntil"]) - datetime.fromisoformat(renewed["startedAt"])
    assert paid_for.total_seconds() == 2 * 3600
    assert (released["releasedAt"], released["held"]) == (younger["paidUntil"], "0.00")


def test_a_celery_worker_and_beat_renew_one_session_and_release_another(postgres_site):
    with postgres_site.running("worker"), postgres_site.running("beat"):
        check_that_hours_end_with_no_request(postgres_site)


def test_the_beat_thread_on_sqlite_renews_one_session_and_releases_another(sqlite_site):
    check_that_hours_end_with_no_request(sqlite_site)
