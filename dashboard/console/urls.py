from django.urls import include, path
from django.views.generic import RedirectView

from dashboard.console import limit_requests, login, org, orgs

app_name = "console"

org_pages = [
    path("limits/edit", org.edit_limits, name="edit_limits"),
    path("<slug:product>/stop", org.stop, name="stop"),
    path("<slug:product>/restart", org.restart, name="restart"),
    path("members/new", org.new_member, name="new_member"),
    path("ledger", org.ledger, name="ledger"),
    path("activity", org.activity, name="activity"),
]

urlpatterns = [
    path("operator", orgs.orgs, name="orgs"),
    path("operator/", RedirectView.as_view(pattern_name="console:orgs")),
    path("operator/login", login.log_in, name="login"),
    path("operator/logout", login.log_out, name="logout"),
    path("operator/new-org", orgs.new, name="new_org"),
    path("operator/orgs/<slug:slug>", org.overview, name="org"),
    path("operator/orgs/<slug:slug>/", include(org_pages)),
    path("operator/limit-requests", limit_requests.pending, name="limit_requests"),
    path("operator/limit-requests/<slug:request_id>", limit_requests.decide, name="decide"),
]
