"""The names of users, which come with a link to them. Nothing else of a user is read here."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import CharField, QuerySet, TextField

from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.text.matching import any_holds, search_terms
from dynmodel.storage.text.sorting import Alphabetical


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


def by_username() -> Any:
    """For `order_by`. A project's users may sign in with a number."""
    model: Any = get_user_model()
    is_text = isinstance(model._meta.get_field(model.USERNAME_FIELD), CharField | TextField)
    return Alphabetical(model.USERNAME_FIELD) if is_text else model.USERNAME_FIELD


def users_named(text: str, *, inactive_too: bool = False) -> QuerySet[Any]:
    """The active users in whose username or full name each word occurs, by username."""
    model: Any = get_user_model()
    columns = {field.name for field in model._meta.concrete_fields}
    names = columns & {model.USERNAME_FIELD, "first_name", "last_name", "full_name"}
    users: QuerySet[Any] = model._default_manager.order_by(by_username(), "pk")
    for word in search_terms(text):
        users = users.filter(any_holds(sorted(names), word))
    return users.filter(is_active=True) if "is_active" in columns and not inactive_too else users
