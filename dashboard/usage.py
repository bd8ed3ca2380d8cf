from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def usage(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "plain.html")
