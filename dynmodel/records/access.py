"""What one user may do with the records. The document alone decides, by Django group and by row."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet, Value

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.tables import batched
from dynmodel.schema.document import Action, Entity, Grant
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import NOTHING_GIVEN, Givens, viewed_by
from dynmodel.storage.state import ModelState

_SEEN = "_is_seen"


def unrestricted() -> Any:
    """Stands for whoever runs a command, who could open the database anyway."""
    user: Any = get_user_model()()
    user.is_active = user.is_superuser = True
    return user


class Access:
    def __init__(self, user: Any, state: ModelState) -> None:
        self.user, self.state = user, state
        self._visible: dict[AttributeField, bool] = {}
        self._seen: dict[EntityClass, dict[int, bool]] = {}

    def may(self, action: Action, entity: Entity) -> bool:
        """With at least some of the records."""
        return self.limits(action, entity) != ()

    def limits(self, action: Action, entity: Entity) -> tuple[str, ...] | None:
        """The conditions of which a record must meet one. None if the user may do it with all, and empty for none."""
        grants = entity.permissions.granting(action)
        if self._is_in(tuple(each for each in grants if isinstance(each, str))):
            return None
        return tuple(
            dict.fromkeys(each.where for each in grants if isinstance(each, Grant) and self._is_in((each.group,)))
        )

    def row_limits(self, entity: str) -> tuple[str, ...] | None:
        """As `limits`, for viewing. None also for a host model, and where no grant has a `where`.

        Such an entity is hidden as a whole or not at all, and its ids are no secret.
        """
        target = self.state.classes.get(entity)
        return self.limits("view", target.entity) if target and target.entity.permissions.hides_rows else None

    @cached_property
    def givens(self) -> Givens:
        """The user, for `user()` and `in_group()`."""
        if self.user.pk is None:
            return NOTHING_GIVEN
        return Givens(self.user._meta.pk.get_db_prep_value(self.user.pk, connection), lambda: self._groups)

    def require(self, action: Action, entity: Entity) -> None:
        if not self.may(action, entity):
            raise PermissionDeniedError(f"None of your groups may {action} records of {entity.name}.")

    def require_visible(self, field: AttributeField) -> None:
        if not self.may_see(field):
            raise PermissionDeniedError(f"None of your groups may view {field.entity.name}.{field.attribute.name}.")

    def rows(self, entity_class: EntityClass) -> QuerySet[Any]:
        """Where every query on the user's behalf starts: the rows that they see. The caller checks the action."""
        return self.meeting(self.all_rows(entity_class), entity_class, self.row_limits(entity_class.entity.name))

    def named_rows(self, entity_class: EntityClass, computing: Iterable[AttributeField] = ()) -> QuerySet[Any]:
        """As `rows`, for a screen: printing a record's name, or the formulas of `computing`, takes no further query."""
        records, wheres = viewed_by(entity_class.records(computing), self), self.row_limits(entity_class.entity.name)
        return records if wheres is None else self.meeting(records, entity_class, wheres).annotate(**{_SEEN: Value(1)})

    def all_rows(self, entity_class: EntityClass) -> QuerySet[Any]:
        """Hidden ones too, such as one that the user has just added. Their formulas are still as the user sees them."""
        return viewed_by(entity_class.model.objects.all(), self)

    def rows_to(self, action: Action, entity_class: EntityClass) -> QuerySet[Any]:
        """The rows that the user may see, and that as they are stored meet a grant of `action`."""
        return self.meeting(self.rows(entity_class), entity_class, self.limits(action, entity_class.entity))

    def allowed_among(self, action: Action, entity_class: EntityClass, keys: Iterable[int]) -> set[int]:
        """Of the ids of records that the user sees: those that as they are stored meet a grant of `action`."""
        if self.limits(action, entity_class.entity) is None:
            return set(keys)
        rows = self.rows_to(action, entity_class).values_list("pk", flat=True)
        return {key for batch in batched(keys) for key in rows.filter(pk__in=batch)}

    def grants_met(self, entity_class: EntityClass, key: int, wheres: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the conditions that hold for a stored record."""
        checks = [entity_class.condition(where, "permissions").value(BooleanField(), self.givens) for where in wheres]
        results = entity_class.model.objects.filter(pk=key).values_list("pk", *checks).first() or ()
        return tuple(where for where, holds in zip(wheres, results[1:], strict=False) if holds)

    def meeting(self, rows: QuerySet[Any], entity_class: EntityClass, wheres: tuple[str, ...] | None) -> QuerySet[Any]:
        if wheres is None:
            return rows
        checks = [entity_class.condition(where, "permissions").holds(self.givens) for where in wheres]
        return rows.filter(Q(*checks, _connector=Q.OR)) if checks else rows.none()

    def link_targets(self, field: AttributeField) -> QuerySet[Any]:
        """The records that a write may link to through this attribute."""
        target = self.state.classes.get(str(field.attribute.to))
        return self.rows(target) if target else field.field.related_model._base_manager.all()

    def hides_links(self, field: AttributeField) -> bool:
        """Whether some of the records that the attribute may link to are hidden."""
        return self.row_limits(str(field.attribute.to)) is not None

    def links(self, field: AttributeField) -> QuerySet[Any]:
        """The rows of a `many`'s link table that lead to a record which the user may see."""
        links: QuerySet[Any] = field.field.remote_field.through.objects.all()
        if self.hides_links(field):
            return links.filter(Exists(self.link_targets(field).filter(pk=OuterRef("target_id"))))
        return links

    def seen_among(self, entity_class: EntityClass, keys: Iterable[int]) -> set[int]:
        """Those of the ids that are not hidden. It remembers them, so one call for a page spares a query for each."""
        wanted = set(keys)
        if self.row_limits(entity_class.entity.name) is None:
            return wanted
        known, rows = self._seen.setdefault(entity_class, {}), self.rows(entity_class).values_list("pk", flat=True)
        for batch in batched(wanted - known.keys()):
            known |= dict.fromkeys(batch, False) | dict.fromkeys(rows.filter(pk__in=batch), True)
        return {key for key in wanted if known[key]}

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
        is_typed = not (field.attribute.formula or field.attribute.on_save)
        return is_typed and self.may_see(field) and (groups is None or self._is_in(groups))

    def visible(self, entity_class: EntityClass) -> dict[str, AttributeField]:
        return {name: each for name, each in entity_class.fields.items() if self.may_see(each)}

    def may_see_names(self, entity_class: EntityClass) -> bool:
        display = entity_class.display
        return self.may("view", entity_class.entity) and (display is None or self.may_see(display))

    def may_see_name(self, record: Any) -> bool:
        entity_class = record._entity_class
        return self.may_see_names(entity_class) and (
            record.pk is None or _SEEN in vars(record) or bool(self.seen_among(entity_class, [record.pk]))
        )

    def _may_read(self, member: Member) -> bool:
        owner, name = member.identity
        if member.leads_to and not self.may_browse(member.leads_to):
            return False
        return is_host(owner) or member.attribute.uid == KEY_UID or self.may_see(self.state.classes[owner].fields[name])

    def _is_in(self, groups: tuple[str, ...]) -> bool:
        return bool(
            self.user.is_active and (self.user.is_superuser or (groups and not self._groups.isdisjoint(groups)))
        )

    @cached_property
    def _groups(self) -> set[str]:
        return set(self.user.groups.values_list("name", flat=True))
