"""Pages that only explain why somebody can't go on."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def notice(request: HttpRequest, status: int, title: str, *paragraphs: str) -> HttpResponse:
    return render(request, "entry/notice.html", {"title": title, "paragraphs": paragraphs}, status=status)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return notice(
        request,
        403,
        "That form is out of date",
        "Nothing was changed. This happens after logging in or out in another tab, or with cookies blocked. "
        "Go back, reload the page and try again.",
        f"If it keeps happening, ask the operator to check KUIPER_PUBLIC_URL. The check said: {reason}",
    )
