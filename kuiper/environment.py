import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def url_setting(name: str, *schemes: str) -> str:
    """An environment variable that holds a URL, or "". Errors don't repeat it, as it may hold a password."""
    url = os.environ.get(name, "").strip()
    if url and not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        *others, last = (f"{scheme}://" for scheme in schemes)
        raise ImproperlyConfigured(f"{name} must start with {', '.join(others)} or {last}.")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} has a bad host or port. Write any /, ? or # in a password as %2F, %3F or %23."
        ) from None
    return url


def choice_setting(name: str, default: str, *others: str) -> str:
    choice = os.environ.get(name, "").strip().lower() or default
    if choice not in (default, *others):
        choices = " or ".join(map(repr, (default, *others)))
        raise ImproperlyConfigured(f"{name} must be {choices}, not {choice!r}.")
    return choice
