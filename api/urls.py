from django.urls import path, re_path

from api.endpoints import Route
from api.routes import (
    accounts,
    activity,
    budgets,
    holds,
    limits,
    rate_limits,
    service,
    sessions,
    stacks,
    usage,
    webhooks,
)
from api.routes.operator import limits as operator_limits
from api.routes.operator import orgs
from api.routes.operator import sessions as fleet
from api.routes.operator import usage as operator_usage

# Django tries them in order, so the busiest come first.
ROUTES: dict[str, type[Route]] = {
    "healthz": service.Healthz,
    "v1/calls": holds.Calls,
    "v1/holds": holds.Holds,
    "v1/holds/<slug:id>/settle": holds.Settle,
    "v1/holds/<slug:id>/cancel": holds.Cancel,
    "v1/sessions": sessions.Sessions,
    "v1/sessions/<slug:id>": sessions.OneSession,
    "v1/sessions/<slug:id>/access": sessions.Access,
    "v1/sessions/<slug:id>/heartbeat": sessions.Heartbeat,
    "v1/sessions/<slug:id>/release": sessions.Release,
    "v1/sessions/<slug:id>/hibernate": sessions.Hibernate,
    "v1/sessions/<slug:id>/resume": sessions.Resume,
    "v1/sessions/<slug:id>/extend": sessions.Extend,
    "v1/usage": usage.Usage,
    "v1/meters": usage.Meters,
    "v1/budgets": budgets.Budgets,
    "v1/budgets/<slug:id>": budgets.OneBudget,
    "v1/me": accounts.Me,
    "v1/projects": accounts.Projects,
    "v1/projects/<slug:slug>": accounts.OneProject,
    "v1/keys": accounts.Keys,
    "v1/keys/<slug:id>": accounts.OneKey,
    "v1/keys/<slug:id>/stop": accounts.StopKey,
    "v1/keys/<slug:id>/rotate": accounts.RotateKey,
    "v1/limits": limits.Limits,
    "v1/limit-requests": limits.LimitRequests,
    "v1/rate-limits": rate_limits.RateLimits,
    "v1/rate-limits/<slug:id>": rate_limits.OneRateLimit,
    "v1/apply": stacks.Apply,
    "api/limits": stacks.GridctlLimits,
    "v1/activity": activity.Activity,
    "v1/webhooks": webhooks.Webhooks,
    "v1/webhooks/<slug:id>": webhooks.OneWebhook,
    "v1/webhooks/<slug:id>/test": webhooks.SendTest,
    "v1/webhooks/<slug:id>/deliveries": webhooks.Deliveries,
    "v1/webhooks/<slug:id>/deliveries/<slug:deliveryId>/redeliver": webhooks.Redeliver,
    "v1/operator/orgs": orgs.Orgs,
    "v1/operator/orgs/<slug:slug>/members": orgs.OrgMembers,
    "v1/operator/orgs/<slug:slug>/usage": operator_usage.OrgUsage,
    "v1/operator/orgs/<slug:slug>/limits": operator_limits.OrgLimits,
    "v1/operator/orgs/<slug:slug>/stops/<slug:product>": operator_limits.OrgStop,
    "v1/operator/limit-requests": operator_limits.AllLimitRequests,
    "v1/operator/limit-requests/<slug:id>": operator_limits.OneLimitRequest,
    "v1/operator/sessions": fleet.FleetSessions,
    "v1/operator/sessions/<slug:id>/heartbeat": fleet.FleetHeartbeat,
    "v1/operator/sessions/<slug:id>/release": fleet.FleetRelease,
    "v1/operator/sessions/<slug:id>/fail": fleet.FleetFail,
    "v1/openapi.json": service.OpenApi,
}

urlpatterns = [
    *(path(pattern, route.as_view()) for pattern, route in ROUTES.items()),
    path("docs", service.reference),
    path("docs/refusals", service.refusals),
    re_path(r"^(?:v1|api)/", service.NoSuchRoute.as_view()),
]
