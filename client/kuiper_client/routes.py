"""The API's routes. Each function describes a request, and a connection sends it."""

from decimal import Decimal

from kuiper_client.resources import ActivityEntry, Budget, Key, Me, NewKey, Project, Session, Usage
from kuiper_client.wire import Listing, Request, segment


def me() -> Request[Me]:
    return Request("GET", "/v1/me", Me.read)


def projects() -> Listing[Project]:
    return Listing("/v1/projects", Project)


def create_project(slug: str, *, name: str | None = None) -> Request[Project]:
    return Request("POST", "/v1/projects", Project.read, body={"slug": slug, "name": name})


def delete_project(slug: str) -> Request[None]:
    return _delete("/v1/projects", slug)


def keys() -> Listing[Key]:
    return Listing("/v1/keys", Key)


def create_key(*, project: str, name: str) -> Request[NewKey]:
    return Request("POST", "/v1/keys", NewKey.read, body={"project": project, "name": name})


def delete_key(key_id: str) -> Request[None]:
    return _delete("/v1/keys", key_id)


def stop_key(key_id: str, *, reason: str | None = None) -> Request[Key]:
    return Request("PUT", f"/v1/keys/{segment(key_id)}/stop", Key.read, body={"reason": reason})


def start_key(key_id: str) -> Request[None]:
    return Request("DELETE", f"/v1/keys/{segment(key_id)}/stop", lambda _: None)


def rotate_key(key_id: str) -> Request[NewKey]:
    return Request("POST", f"/v1/keys/{segment(key_id)}/rotate", NewKey.read, body={})


def budgets() -> Listing[Budget]:
    return Listing("/v1/budgets", Budget)


def create_budget(
    *,
    scope: str,
    limit: Decimal,
    target: str | None = None,
    action: str | None = None,
    notify_at: list[int] | None = None,
) -> Request[Budget]:
    body = {"scope": scope, "target": target, "limit": limit, "action": action, "notify_at": notify_at}
    return Request("POST", "/v1/budgets", Budget.read, body=body)


def update_budget(
    budget_id: str,
    *,
    limit: Decimal | None = None,
    action: str | None = None,
    notify_at: list[int] | None = None,
) -> Request[Budget]:
    body = {"limit": limit, "action": action, "notify_at": notify_at}
    return Request("PATCH", f"/v1/budgets/{segment(budget_id)}", Budget.read, body=body)


def delete_budget(budget_id: str) -> Request[None]:
    return _delete("/v1/budgets", budget_id)


def sessions(
    *, status: str | None = None, kind: str | None = None, project: str | None = None, key: str | None = None
) -> Listing[Session]:
    return Listing("/v1/sessions", Session, {"status": status, "kind": kind, "project": project, "key": key})


def create_session(
    kind: str,
    *,
    timeout_seconds: int | None = None,
    idle_timeout_seconds: int | None = None,
    project: str | None = None,
) -> Request[Session]:
    body = {
        "kind": kind,
        "timeout_seconds": timeout_seconds,
        "idle_timeout_seconds": idle_timeout_seconds,
        "project": project,
    }
    return Request("POST", "/v1/sessions", Session.read, body=body)


def heartbeat(session_id: str) -> Request[Session]:
    return Request("POST", f"/v1/sessions/{segment(session_id)}/heartbeat", Session.read, body={})


def release_session(session_id: str) -> Request[Session]:
    return Request("POST", f"/v1/sessions/{segment(session_id)}/release", Session.read, body={})


def usage(
    *,
    start: str | None = None,
    end: str | None = None,
    group_by: str | None = None,
    project: str | None = None,
    key: str | None = None,
) -> Request[Usage]:
    query = {"from": start, "to": end, "group_by": group_by, "project": project, "key": key}
    return Request("GET", "/v1/usage", Usage.read, query)


def activity(
    *, type: str | None = None, start: str | None = None, end: str | None = None
) -> Listing[ActivityEntry]:
    return Listing("/v1/activity", ActivityEntry, {"type": type, "from": start, "to": end})


def _delete(collection: str, name: str) -> Request[None]:
    return Request("DELETE", f"{collection}/{segment(name)}", lambda _: None)
