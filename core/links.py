from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest


def public_url(request: HttpRequest, path: str) -> str:
    """Where people reach `path`. A Host header that isn't ours never goes into a link."""
    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL}{path}"
    try:
        return request.build_absolute_uri(path)
    except DisallowedHost:
        return path
