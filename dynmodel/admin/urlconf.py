"""The project's URLconf with one version's admin site in it.

Django reads every route before it reverses the first name, which takes seconds for the routes of 500 entities. So an
entity's routes are made when its address is first asked for, and one entity's routes stand in for all in reversing.
"""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

from django.conf import settings
from django.urls import ResolverMatch, URLResolver, include, path
from django.urls.resolvers import RoutePattern

from dynmodel.admin.entities import EntityAdmin
from dynmodel.http.routes import own_routes
from dynmodel.storage.classes.fields import APP_LABEL

_ENTITY = "dynmodel_entity"


class EntityRoutes(URLResolver):
    """Resolves `dyn/<entity>/…`. An address follows the entity's name, and a route's name follows its class's."""

    def __init__(self, admins: Sequence[EntityAdmin]) -> None:
        super().__init__(RoutePattern(""), [])
        self._admins = {each.entity_class.entity.name.lower(): each for each in admins}
        self._folders = {_name_prefix(each): folder for folder, each in self._admins.items()}
        self._made: dict[str, URLResolver] = {}

    def resolve(self, address: str) -> ResolverMatch | None:  # type: ignore[override]
        folder = address.removeprefix(f"{APP_LABEL}/").partition("/")[0]
        if folder not in self._admins:
            return None
        if folder not in self._made:
            (self._made[folder],) = own_routes([path(f"{APP_LABEL}/{folder}/", include(self._admins[folder].urls))])
        return self._made[folder].resolve(address)

    def for_reversing(self) -> list[URLResolver]:
        """They take an entity's part of the address as their first argument."""
        return [path(f"{APP_LABEL}/<str:{_ENTITY}>/", include(list(self._stand_ins.values())))]

    def stand_in(self, name: str) -> tuple[str, str] | None:
        """For the name of an entity's route: that of the same in `for_reversing`, and its first argument."""
        for ending, route in self._stand_ins.items():
            if name.endswith(ending) and (folder := self._folders.get(name.removesuffix(ending))):
                return route.name, folder
        return None

    @cached_property
    def _stand_ins(self) -> dict[str, Any]:
        """The named routes of the first entity, by how their names end. Every entity has the same."""
        for first in self._admins.values():
            return {each.name.removeprefix(_name_prefix(first)): each for each in first.urls if each.name}
        return {}


def _name_prefix(entity_admin: EntityAdmin) -> str:
    return f"{APP_LABEL}_{entity_admin.opts.model_name}"


class _AdminNames(URLResolver):
    """Reverses the names in the admin's namespace, and resolves nothing.

    Its routes hold the admin's prefix, since Django would put a plain resolver in place of one that has a prefix.
    """

    def __init__(self, patterns: list[Any], namespace: str, entities: EntityRoutes) -> None:
        super().__init__(RoutePattern(""), patterns, app_name="admin", namespace=namespace)
        self._entities = entities

    def resolve(self, address: str) -> None:  # type: ignore[override]
        return None

    def _reverse_with_prefix(self, name: Any, prefix: str, /, *args: Any, **kwargs: Any) -> str:
        if found := isinstance(name, str) and self._entities.stand_in(name):
            name, folder = found
            args, kwargs = (args, {_ENTITY: folder, **kwargs}) if kwargs else ((folder, *args), kwargs)
        return str(super()._reverse_with_prefix(name, prefix, *args, **kwargs))  # type: ignore[misc]


def urlconf_with(namespace: str, patterns: list[Any], entities: EntityRoutes) -> ModuleType:
    """`patterns` stand wherever the project has mounted the admin. `entities` is among them."""
    root, urlconf = import_module(settings.ROOT_URLCONF), ModuleType("dynmodel_urlconf")
    named = _admin_alone(root.urlpatterns, namespace, [*entities.for_reversing(), *patterns])
    # Of two resolvers with one namespace, the first reverses.
    urlpatterns = [_AdminNames(named, namespace, entities), *_replace_admin(root.urlpatterns, namespace, patterns)]
    vars(urlconf).update(vars(root), urlpatterns=urlpatterns)
    return urlconf


def _is_admin(resolver: URLResolver, namespace: str) -> bool:
    return (resolver.app_name, resolver.namespace) == ("admin", namespace)


def _replace_admin(patterns: Sequence[Any], namespace: str, own: list[Any]) -> list[Any]:
    replaced = []
    for each in patterns:
        if isinstance(each, URLResolver):
            inner = own if _is_admin(each, namespace) else _replace_admin(each.url_patterns, namespace, own)
            each = URLResolver(each.pattern, inner, each.default_kwargs, each.app_name, each.namespace)
        replaced.append(each)
    return replaced


def _admin_alone(patterns: Sequence[Any], namespace: str, own: list[Any]) -> list[Any]:
    """`own` under the prefixes that lead to the admin, with no namespace."""
    for each in (each for each in patterns if isinstance(each, URLResolver)):
        if _is_admin(each, namespace):
            return [URLResolver(each.pattern, own)]
        if not each.namespace and (inner := _admin_alone(each.url_patterns, namespace, own)):
            return [URLResolver(each.pattern, inner)]
    return []
