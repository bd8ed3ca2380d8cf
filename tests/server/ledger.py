"""What the database says, read with no request, since any request first finishes overdue work."""


def charges_of(site, session):
    """In nano-dollars."""
    found = site.database.rows("SELECT amount_nanos FROM billing_charge WHERE cause_id = %s", session["id"])
    return [nanos for (nanos,) in found]


def total_of(site, tenant):
    query = (
        "SELECT SUM(amount_nanos) FROM billing_charge "
        "WHERE org_id = (SELECT id FROM accounts_organisation WHERE slug = %s)"
    )
    return site.database.rows(query, tenant.slug)[0][0]


def release_reason_of(site, session):
    return site.database.rows(
        "SELECT release_reason FROM metered_sessions_session WHERE id = %s", session["id"]
    )[0][0]
