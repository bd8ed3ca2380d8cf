from kuiper_client import routes, spending
from kuiper_client.async_connection import AsyncConnection
from kuiper_client.connection import Connection
from kuiper_client.holds import AsyncHold, Hold
from kuiper_client.leases import AsyncLease, Lease
from kuiper_client.methods import block, every, one
from kuiper_client.sessions import AsyncLiveSession, LiveSession, session_request


class _Routes:
    call = one(spending.call)
    report_usage = one(spending.report_usage)

    me = one(routes.me)
    usage = one(routes.usage)
    activity = every(routes.activity)
    limits_report = one(routes.limits_report)
    apply = one(routes.apply)

    budgets = every(routes.budgets)
    create_budget = one(routes.create_budget)
    update_budget = one(routes.update_budget)
    delete_budget = one(routes.delete_budget)

    rate_limits = every(routes.rate_limits)
    create_rate_limit = one(routes.create_rate_limit)
    update_rate_limit = one(routes.update_rate_limit)
    delete_rate_limit = one(routes.delete_rate_limit)

    sessions = every(routes.sessions)
    release_session = one(routes.release_session)

    projects = every(routes.projects)
    create_project = one(routes.create_project)
    delete_project = one(routes.delete_project)

    keys = every(routes.keys)
    create_key = one(routes.create_key)
    stop_key = one(routes.stop_key)
    start_key = one(routes.start_key)
    rotate_key = one(routes.rotate_key)
    delete_key = one(routes.delete_key)

    invoices = every(routes.invoices)
    invoice = one(routes.invoice)
    bill = one(routes.bill)


class Kuiper(Connection, _Routes):
    """The blocking client. Threads may share one."""

    hold = block(Hold, spending.take_hold)
    lease = block(Lease, spending.lease_terms)
    session = block(LiveSession, session_request)


class AsyncKuiper(AsyncConnection, _Routes):
    """The asyncio client. The tasks of one event loop may share one."""

    hold = block(AsyncHold, spending.take_hold)
    lease = block(AsyncLease, spending.lease_terms)
    session = block(AsyncLiveSession, session_request)
