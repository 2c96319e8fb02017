"""The whole document: each route of the URLconf that is described, with those of `data/` once for each entity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpHeaders
from django.urls import URLResolver, get_resolver, reverse
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request, clone_request

from dynmodel.api.openapi.actions import PAGING, described
from dynmodel.api.openapi.entities import EntityDescription, entity_actions
from dynmodel.api.openapi.entities.writes import OWN_TYPES
from dynmodel.api.openapi.operations import operation, uses_of
from dynmodel.api.openapi.shapes import Schema, Shapes, used_by
from dynmodel.api.openapi.titles import with_distinct_titles
from dynmodel.errors import PermissionDeniedError
from dynmodel.http.views import GatedViewSet
from dynmodel.records.access import Access
from dynmodel.storage.state import ModelState

_VARIABLE = re.compile(r"<(\w+):(\w+)>")
_ENTITY = "<str:entity>"
_INTRODUCTION = (
    "This document has the routes, entities and attributes that you may use. It changes with each publish, and with "
    "your permissions. Give a list parameter by repeating its key, or once with commas between the values."
)


@dataclass(frozen=True)
class _Route:
    pattern: str
    method: str
    viewset: type[Any]
    action: str


def csrf_header() -> str:
    return HttpHeaders.parse_header_name(settings.CSRF_HEADER_NAME) or ""


def build_document(request: Request, state: ModelState) -> dict[str, Any]:
    """It has only the routes that the caller may use, and the schemas that those need."""
    root, access = reverse("dynmodel-api:model").removesuffix("model/"), Access(request.user, state)
    routes = [each for each in _routes(get_resolver().url_patterns) if _may_use(request, each)]
    shapes = _shapes()
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    schemas: dict[str, Schema] = {}
    headings: dict[str, dict[str, str]] = {}
    for entity in state.document.entities:
        description = EntityDescription(state.classes[entity.name], access)
        actions = entity_actions(description)
        schemas |= description.components()
        headings[description.heading] = {"description": entity.plural_in()}
        for route in routes:
            if _ENTITY in route.pattern and (action := actions.get(route.action)):
                path, variables = _address(route.pattern.replace(":key>", ":id>").replace(_ENTITY, entity.name))
                paths[root + path][route.method] = operation(description.heading, action, variables, shapes)
    for route in routes:
        if found := described.get((route.viewset, route.action)):
            path, variables = _address(route.pattern)
            paths[root + path][route.method] = operation(*found, variables, shapes)
    headings |= {heading: {} for heading, _ in described.values()}
    in_use = {each["tags"][0] for methods in paths.values() for each in methods.values()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "dynmodel", "version": f"1.{state.number}", "description": _INTRODUCTION},
        "tags": [{"name": name, **more} for name, more in headings.items() if name in in_use],
        "paths": dict(sorted(paths.items())),
        "components": {
            "schemas": with_distinct_titles(used_by(paths, schemas | shapes.components)),
            "securitySchemes": _security_schemes(),
        },
        "security": [{"token": []}, {"cookie": []}],
    }


def _may_use(request: Request, route: _Route) -> bool:
    """Asks the route's own view, as if the caller had sent that request."""
    view = route.viewset(action=route.action, kwargs={})
    view.request = trial = clone_request(request, route.method.upper())
    try:
        view.check_permissions(trial)
    except (PermissionDenied, PermissionDeniedError):
        return False
    return True


@cache
def _shapes() -> Shapes:
    """Every action is described by now, since the URLconf has imported its viewset."""
    uses = [use for _, action in described.values() for use in uses_of(action)]
    return Shapes([*uses, *OWN_TYPES, *((each.shape, "validation") for each in PAGING)])


def _routes(patterns: Iterable[Any]) -> Iterator[_Route]:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from _routes(pattern.url_patterns)
        elif issubclass(viewset := getattr(pattern.callback, "cls", object), GatedViewSet):
            # REST framework adds `head` at the first request.
            for method, action in list(pattern.callback.actions.items()):
                if method != "head":
                    yield _Route(str(pattern.pattern), method, viewset, action)


def _address(pattern: str) -> tuple[str, dict[str, Schema]]:
    variables = {
        name: {"type": "string"} | ({"format": "uuid"} if converter == "uuid" else {})
        for converter, name in _VARIABLE.findall(pattern)
    }
    return _VARIABLE.sub(r"{\2}", pattern), variables


def _security_schemes() -> dict[str, Any]:
    return {
        "token": {
            "type": "apiKey",
            "in": "header",
            "name": "Authorization",
            "description": "A token from the admin or from `dynmodel token`, by itself or after `Token` or `Bearer`.",
        },
        "cookie": {
            "type": "apiKey",
            "in": "cookie",
            "name": settings.SESSION_COOKIE_NAME,
            "description": f"The admin's sign-in. A write also needs the CSRF token, in the header `{csrf_header()}`.",
        },
    }
