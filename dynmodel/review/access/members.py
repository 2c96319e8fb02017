"""The real users whom a document's groups concern."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model

from dynmodel.review.access.policy import Groups


class User(NamedTuple):
    name: str
    key: Any


def users_by_groups(names: Collection[str]) -> dict[Groups, list[User]]:
    """The active members of those groups, by which of them they are in. Superusers need no grant, and are left out."""
    model: Any = get_user_model()
    fields = {each.name for each in model._meta.get_fields()}
    if not names or "groups" not in fields:
        return {}
    flags = {name: value for name, value in (("is_active", True), ("is_superuser", False)) if name in fields}
    memberships = model._default_manager.filter(groups__name__in=names, **flags)
    groups = defaultdict(set)
    for name, key, group in memberships.values_list(model.USERNAME_FIELD, "pk", "groups__name"):
        groups[User(str(name), key)].add(group)
    found = defaultdict(list)
    for user in sorted(groups):
        found[frozenset(groups[user])].append(user)
    return dict(found)
