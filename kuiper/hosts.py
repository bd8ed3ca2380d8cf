"""Explains a request under an unknown host name, which Django would answer with a bare 400."""

from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

# Gateways and health checks come by any internal name, and carry no cookie that could be misused.
ANY_HOST = ("/v1/", "/api/", "/healthz", "/readyz", "/metrics")
EXPLANATION = (
    "Kuiper doesn't serve its pages under this host name. Whoever runs it should set KUIPER_PUBLIC_URL "
    "to the address that people use, such as https://kuiper.example.com, and restart it.\n"
)

Handler = Callable[[HttpRequest], HttpResponse]


def explain_unknown_host(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path.startswith(ANY_HOST):
            try:
                request.get_host()
            except DisallowedHost:
                return HttpResponseBadRequest(EXPLANATION, content_type="text/plain")
        return get_response(request)

    return middleware
