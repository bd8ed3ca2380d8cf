"""Calls, holds, leases, and what is reported after the fact."""

from tests.simulation.model.things import DOLLAR, Hold, Money, Refused, Who
from tests.simulation.model.windows import DAY, MINUTE, SECOND

LEASE_LIFE = 5 * MINUTE


def call(world, key, meter, size, tags, dry_run=False):
    hold = _admitted(world, key, meter, size, tags, world.now + 1, dry_run)
    if not dry_run:
        world.charge_at(world.now, hold.money.who, hold.estimate, meter, hold.terms.billable)
    return hold.money.nanos


def hold(world, name, key, meter, size, tags, ttl, dry_run=False):
    taken = _admitted(world, key, meter, size, tags, world.now + ttl * SECOND, dry_run)
    if not dry_run:
        world.holds[name] = taken
        world.touch(taken.money.who)
    return taken.money.nanos


def settle(world, name, size):
    hold = world.holds[name]
    cost = hold.estimate if size is None else hold.terms.cost(size)
    if hold.status != "settled" or cost != hold.charged:
        _report(world, hold, cost)
        hold.status, hold.charged = "settled", cost
    return cost or 0


def cancel(world, name):
    if world.holds[name].status == "settled":
        raise Refused("invalid_state")
    end(world, name, "cancelled")
    return world.holds[name].status


def end(world, name, status):
    if world.holds[name].status == "open":
        world.holds[name].status = status
        world.touch(world.holds[name].money.who)


def lease(world, name, key, meter, size, tags):
    who, terms = world.key(key).tagged(*tags), world.meter(meter, world.now)
    if terms.price is not None:
        raise Refused("invalid_request")
    world.check_stops(who, terms.product)
    size = min(size or DOLLAR, DOLLAR)
    grant = min(size, world.room(who, world.now, world.now + LEASE_LIFE) // 2)
    if grant <= 0 or world.buckets(who):
        raise Refused("lease_unavailable")
    money = Money(who, grant, world.now, world.now + LEASE_LIFE)
    world.holds[name] = Hold(money, meter, terms, None, charged=0, size=size, granted=grant)
    world.touch(who)
    return _answer(world.holds[name])


def report_lease(world, name, spent):
    lease = world.holds[name]
    was_busy = _report_total(world, lease, spent)
    if lease.status == "open" and not lease.ending:
        who, unspent = lease.money.who, lease.money.nanos
        lease.status = "set aside"
        room = world.room(who, world.now, world.now + LEASE_LIFE)
        lease.status = "open"
        terms = world.meter(lease.meter, world.now)
        has_changed = terms.price is not None or terms.billable != lease.terms.billable
        lease.ending = room < unspent or has_changed or _is_barred(world, who) or bool(world.buckets(who))
        if not lease.ending:
            most = (room - unspent) // 2 if was_busy else max(0, room // 2 - unspent)
            top_up = min(lease.size - unspent, most)
            lease.granted += top_up
            lease.money = Money(who, unspent + top_up, world.now, world.now + LEASE_LIFE)
        world.touch(who)
    return _answer(lease)


def close_lease(world, name, spent):
    _report_total(world, world.holds[name], spent)
    end(world, name, "closed")
    return _answer(world.holds[name])


def events(world, key, batch):
    """Without a key, from the operator. An event's `whose` names a session, a key or a project."""
    if key:
        world.check_stops(world.key(key))
    fresh = {}
    for event in batch:
        if (key, event["id"]) not in world.seen:
            fresh.setdefault((key, event["id"]), event)
    timely = [event for event in fresh.values() if _is_timely(world, event["time"])]
    dated = [(event, min(event["time"], world.now)) for event in timely]
    if key and any(world.meter(event["meter"], time).billable for event, time in dated):
        raise Refused("forbidden")
    if len(timely) < len(fresh):
        raise Refused("invalid_request")
    for event, time in dated:
        who, terms = _whose(world, **event["whose"]).tagged(*event["tags"]), world.meter(event["meter"], time)
        world.charge_at(time, who, terms.cost(event["size"]), event["meter"], terms.billable)
        world.excuse(who)
    world.seen |= dict.fromkeys(fresh, world.now)
    return len(fresh), len(batch) - len(fresh)


def adjust(world, nanos, meter, whose, time):
    if not _is_timely(world, time):
        raise Refused("invalid_request")
    who, time = _whose(world, **whose), min(time, world.now)
    billable = world.meter(meter, world.now).billable if meter else True
    if nanos < 0 and not billable:
        unbillable = [charge.money for charge in world.charges if not charge.billable]
        for budget in world.blocking(who).values():
            window = budget.window(world.now)
            if window[0] <= time and -nanos > budget.sums(unbillable, [window])[0]:
                raise Refused("invalid_request")
    world.charge_at(time, who, nanos, meter or "adjustment", billable)
    world.excuse(who)


def _admitted(world, key, meter, size, tags, until, dry_run):
    terms = world.meter(meter, world.now)
    cost = terms.cost(size)
    money = Money(world.key(key).tagged(*tags), cost or 0, world.now, until)
    world.admit(money, terms, known=cost is not None, dry_run=dry_run)
    return Hold(money, meter, terms, cost)


def _report(world, hold, cost):
    if hold.status not in ("open", "expired"):
        raise Refused("invalid_state")
    if hold.status == "expired" or (cost or 0) > hold.money.nanos:
        if hold.terms.billable or world.now > hold.money.end + DAY:
            raise Refused("invalid_state")
        world.excuse(hold.money.who)
    world.charge_at(world.now, hold.money.who, cost, hold.meter, hold.terms.billable)


def _report_total(world, lease, spent):
    increase = spent - lease.charged
    if increase <= 0:
        return False
    if spent > lease.granted and _is_barred(world, lease.money.who):
        raise Refused("invalid_state")
    _report(world, lease, increase)
    lease.money = lease.money._replace(nanos=max(0, lease.money.nanos - increase))
    lease.charged, lease.granted = spent, max(spent, lease.granted)
    return True


def _is_barred(world, who):
    return world.keys[who.key].stopped or world.keys[who.key].deleted


def _is_timely(world, time):
    return world.now - 90 * DAY <= time <= world.now + 5 * MINUTE


def _whose(world, session_id="", key="", project=""):
    if session_id:
        return world.sessions[session_id].who
    return Who(world.keys[key].project if key else project, key)


def _answer(lease):
    status = "ending" if lease.ending and lease.status == "open" else lease.status
    return status, lease.granted, lease.charged, lease.money.end
