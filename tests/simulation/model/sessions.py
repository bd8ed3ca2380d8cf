from contextlib import suppress

from tests.simulation.model.things import Money, Refused, Session, Who
from tests.simulation.model.windows import HOUR, SECOND, windows


def create(world, name, kind, timeout, idle, key=None, project=None):
    session = Session(world.key(key) if key else Who(project), kind, idle)
    if session.who.project not in world.projects:
        raise Refused("invalid_request")
    _start(world, session, timeout)
    world.sessions[name] = session
    return _answer(session)


def resume(world, name, timeout):
    session = _having(world, name, "hibernated")
    _start(world, session, timeout or min(session.timeout, world.limits["timeout"]))
    return _answer(session)


def extend(world, name, seconds):
    session = _having(world, name, "live")
    if session.timeout + seconds > world.limits["timeout"]:
        raise Refused("invalid_request")
    hour, expires = session.hour, session.expires + seconds * SECOND
    end = min(hour.origin + HOUR, expires)
    added = Money.running(session.who, hour.meter, hour.origin, hour.end, end)
    if added.nanos:
        world.check_fits(added, hour.meter)
    session.hour = Money.running(session.who, hour.meter, hour.origin, hour.start, end)
    session.timeout, session.expires = session.timeout + seconds, expires
    world.touch(session.who)
    return _answer(session)


def heartbeat(world, name):
    world.sessions[name].heartbeat = world.now
    return _answer(world.sessions[name])


def hibernate(world, name):
    session = _having(world, name, "live", "hibernated")
    _halt(world, session)
    return _answer(session)


def release(world, name, reason="requested"):
    session = world.sessions[name]
    if session.status != "released":
        _halt(world, session, charged=reason != "failed")
        session.status, session.reason = "released", reason
        world.log.append(("released", world.now, name, reason))
    return _answer(session)


def fail(world, name):
    if world.sessions[name].reason != "failed":
        _having(world, name, "live")
    return release(world, name, "failed")


def renew(world, name):
    session = world.sessions[name]
    _halt(world, session)
    hour = _next_hour(world, session, session.expires)
    with suppress(Refused):
        world.check_fits(hour, hour.meter)
        session.status, session.hour = "live", hour
        return
    release(world, name, "budget_exceeded")


def _start(world, session, timeout):
    if timeout > world.limits["timeout"]:
        raise Refused("invalid_request")
    expires = world.now + timeout * SECOND
    hour = _next_hour(world, session, expires)
    world.admit(hour, hour.meter, kind=session.kind)
    session.status, session.hour, session.heartbeat = "live", hour, world.now
    session.timeout, session.expires = timeout, expires
    world.touch(session.who)


def _next_hour(world, session, expires):
    now = world.now
    return Money.running(session.who, world.meter(session.kind, now), now, now, min(now + HOUR, expires))


def _halt(world, session, *, charged=True):
    if session.status == "live":
        hour = session.hour
        if charged and hour.start < world.now:
            for start, end in windows("daily", "UTC", hour.start, world.now):
                ran = max(start, hour.start), min(end, world.now)
                money = Money.running(session.who, hour.meter, hour.origin, *ran)
                world.charge(money, session.kind, hour.meter.billable)
        world.touch(session.who)
    session.status = "hibernated"


def _having(world, name, *statuses):
    if world.sessions[name].status not in statuses:
        raise Refused("invalid_state")
    return world.sessions[name]


def _answer(session):
    if session.status == "live":
        return "live", session.hour.nanos, session.hour.end, session.expires
    return session.status, session.reason
