"""The names of users, which come with a link to them. Nothing else of a user is read here."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.records.search import MAX_SEARCH_WORDS
from dynmodel.storage.classes.entity_class import AttributeField


def is_user_model(target: str | None) -> bool:
    return target == get_user_model()._meta.label


def user_name(user: Any) -> str:
    """Not `str(user)`, in which a project's own user model may tell more."""
    username, full_name = str(user.get_username()), getattr(user, "get_full_name", str)()
    return f"{full_name} ({username})" if full_name and full_name != username else username


def may_pick_users(access: Access, field: AttributeField) -> bool:
    """Whether the attribute links to users, and this user may set it in some record."""
    may_write = access.may("add", field.entity) or access.may("change", field.entity)
    return is_user_model(field.attribute.to) and may_write and access.may_edit(field)


def users_named(text: str) -> QuerySet[Any]:
    """The active users in whose username or full name each word occurs, by username."""
    model: Any = get_user_model()
    columns = {field.name for field in model._meta.concrete_fields}
    names = columns & {model.USERNAME_FIELD, "first_name", "last_name", "full_name"}
    users: QuerySet[Any] = model._default_manager.order_by(model.USERNAME_FIELD, "pk")
    for word in text.strip().split(maxsplit=MAX_SEARCH_WORDS - 1):
        users = users.filter(Q(*((f"{name}__icontains", word) for name in sorted(names)), _connector=Q.OR))
    return users.filter(is_active=True) if "is_active" in columns else users
