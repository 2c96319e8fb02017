"""What the pages that belong to no one entity share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.db import connection, transaction
from django.http import HttpRequest
from django.template.response import TemplateResponse

from dynmodel.admin.changes.pages import site_of
from dynmodel.http.query_limits import limited_queries


def own_page(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    site = site_of(request)
    vars(request)["current_app"] = site.name
    return TemplateResponse(
        request, f"dynmodel/{template}.html", {**site.each_context(request), "title": title, **context}
    )


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """As `limited_queries`, for a page that goes on after a cancelled query, also under `ATOMIC_REQUESTS`."""
    with transaction.atomic() if connection.in_atomic_block else nullcontext(), limited_queries(seconds):
        yield
