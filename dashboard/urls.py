from django.urls import include, path

from dashboard import usage

urlpatterns = [
    path("", include("dashboard.entry.urls")),
    path("o/<slug:slug>/usage", usage.usage, name="usage"),
]
