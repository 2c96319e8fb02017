"""What one user may do with the records. The document alone decides, by Django group."""

from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import QuerySet

from dynmodel.errors import PermissionDeniedError
from dynmodel.schema.document import Action, Entity
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.state import ModelState


def unrestricted() -> Any:
    """Stands for whoever runs a command, who could open the database anyway."""
    user: Any = get_user_model()()
    user.is_active = user.is_superuser = True
    return user


class Access:
    def __init__(self, user: Any, state: ModelState) -> None:
        self.user, self.state = user, state
        self._visible: dict[AttributeField, bool] = {}

    def may(self, action: Action, entity: Entity) -> bool:
        """Whoever may change a record may view it, as elsewhere in Django."""
        permissions = entity.permissions
        return self._is_in(getattr(permissions, action) + (permissions.change if action == "view" else ()))

    def require(self, action: Action, entity: Entity) -> None:
        if not self.may(action, entity):
            raise PermissionDeniedError(f"None of your groups may {action} records of {entity.name}.")

    def require_visible(self, field: AttributeField) -> None:
        if not self.may_see(field):
            raise PermissionDeniedError(f"None of your groups may view {field.entity.name}.{field.attribute.name}.")

    def rows(self, entity_class: EntityClass) -> QuerySet[Any]:
        """Where every query on the user's behalf starts. The caller has checked the action."""
        return entity_class.model.objects.all()  # type: ignore[no-any-return]

    def link_targets(self, field: AttributeField) -> QuerySet[Any]:
        """The records that a write may link to through this attribute."""
        target = self.state.classes.get(str(field.attribute.to))
        return self.rows(target) if target else field.field.related_model._base_manager.all()

    def may_browse(self, target: str) -> bool:
        """Whether the user may view the records of an entity or a host model."""
        if not is_host(target):
            return self.may("view", self.state.classes[target].entity)
        options = host_models()[target]._meta
        return any(
            self.user.has_perm(f"{options.app_label}.{verb}_{options.model_name}") for verb in ("view", "change")
        )

    def may_see(self, field: AttributeField) -> bool:
        """In a record that the user has access to. A formula shows only what they could work out themselves."""
        if field not in self._visible:
            permissions = field.attribute.permissions
            if permissions.view is not None:
                self._visible[field] = self._is_in(permissions.view + (permissions.change or ()))
            else:
                uses = field.formula.uses if field.attribute.formula and not self.user.is_superuser else ()
                self._visible[field] = all(map(self._may_read, uses))
        return self._visible[field]

    def may_edit(self, field: AttributeField) -> bool:
        """In a record that the user may add or change."""
        groups = field.attribute.permissions.change
        return not field.attribute.formula and self.may_see(field) and (groups is None or self._is_in(groups))

    def visible(self, entity_class: EntityClass) -> dict[str, AttributeField]:
        return {name: each for name, each in entity_class.fields.items() if self.may_see(each)}

    def may_see_names(self, entity_class: EntityClass) -> bool:
        display = entity_class.display
        return self.may("view", entity_class.entity) and (display is None or self.may_see(display))

    def _may_read(self, member: Member) -> bool:
        owner, name = member.identity
        if member.leads_to and not self.may_browse(member.leads_to):
            return False
        return is_host(owner) or member.attribute.uid == KEY_UID or self.may_see(self.state.classes[owner].fields[name])

    def _is_in(self, groups: tuple[str, ...]) -> bool:
        return bool(self.user.is_active and (self.user.is_superuser or not self._groups.isdisjoint(groups)))

    @cached_property
    def _groups(self) -> set[str]:
        return set(self.user.groups.values_list("name", flat=True))
