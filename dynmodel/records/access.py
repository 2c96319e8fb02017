"""What one user may do with the records. The document decides, by group and by row, and a token may allow less."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet, Value

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.plain_reads import PlainRows
from dynmodel.records.tables import batched
from dynmodel.records.wording.values import compose_name
from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.document import Action, Entity, Grant
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import NOTHING_GIVEN, Givens, viewed_by
from dynmodel.storage.state import ModelState
from dynmodel.tokens.scopes import require_writable, scope_of

_SEEN = "_is_seen"


def unrestricted() -> Any:
    """Stands for whoever runs a command, who could open the database anyway."""
    user: Any = get_user_model()()
    user.is_active = user.is_superuser = True
    return user


class Access:
    def __init__(self, user: Any, state: ModelState) -> None:
        self.user, self.state, self.scope = user, state, scope_of(user)
        self._visible: dict[AttributeField, bool] = {}
        self._seen: dict[EntityClass, dict[int, bool]] = {}

    def may(self, action: Action, entity: Entity) -> bool:
        """With at least some of the records."""
        return self.limits(action, entity) != ()

    def limits(self, action: Action, entity: Entity) -> tuple[str, ...] | None:
        """The conditions of which a record must meet one. None if the user may do it with all, and empty for none."""
        return self._granted(action, entity) if self.scope.allows(action, entity.uid) else ()

    def _granted(self, action: Action, entity: Entity) -> tuple[str, ...] | None:
        grants = entity.permissions.granting(action)
        if self._is_in(tuple(each for each in grants if isinstance(each, str))):
            return None
        return tuple(
            dict.fromkeys(each.where for each in grants if isinstance(each, Grant) and self._is_in((each.group,)))
        )

    def row_limits(self, entity: str) -> tuple[str, ...] | None:
        """As `limits`, for viewing. None also for a host model, and where no grant has a `where`.

        Such an entity is hidden as a whole or not at all, and its ids are no secret. The same goes for an entity
        outside a token's scope.
        """
        target = self.state.classes.get(entity)
        return self._granted("view", target.entity) if target and target.entity.permissions.hides_rows else None

    @cached_property
    def givens(self) -> Givens:
        """The user, for `user()` and `in_group()`."""
        if self.user.pk is None:
            return NOTHING_GIVEN
        return Givens(self.user._meta.pk.get_db_prep_value(self.user.pk, connection), lambda: self.groups)

    def require_in_scope(self, entity: Entity) -> None:
        if not self.scope.includes(entity.uid):
            raise PermissionDeniedError(f"This token is not for the records of {entity.name}. Use one that is.")

    def require(self, action: Action, entity: Entity) -> None:
        self.require_in_scope(entity)
        if action != "view":
            require_writable(self.user)
        if not self.may(action, entity):
            raise PermissionDeniedError(f"None of your groups may {action} records of {entity.name}.")

    def require_visible(self, field: AttributeField) -> None:
        if not self._is_in_scope(field):
            name = f"{field.entity.name}.{field.attribute.name}"
            raise PermissionDeniedError(f"{name} reads records that this token is not for.")
        if not self.may_see(field):
            raise PermissionDeniedError(f"None of your groups may view {field.entity.name}.{field.attribute.name}.")

    def rows(self, entity_class: EntityClass) -> QuerySet[Any]:
        """Where every query on the user's behalf starts: the rows that they see. The caller checks the action."""
        rows = self._granted_rows(entity_class)
        return rows if self.scope.includes(entity_class.entity.uid) else rows.none()

    def sees_all(self, entity_class: EntityClass) -> bool:
        """Whether `rows` leaves none out."""
        return self.scope.includes(entity_class.entity.uid) and self.row_limits(entity_class.entity.name) is None

    def _granted_rows(self, entity_class: EntityClass) -> QuerySet[Any]:
        """Whatever the token's scope, and so only for their ids."""
        return self.meeting(self.all_rows(entity_class), entity_class, self.row_limits(entity_class.entity.name))

    def named_rows(self, entity_class: EntityClass, computing: Iterable[AttributeField] = ()) -> QuerySet[Any]:
        """As `rows`, for a screen: printing a record's name, or the formulas of `computing`, takes no further query."""
        records, wheres = viewed_by(entity_class.records(computing), self), self.row_limits(entity_class.entity.name)
        if not self.scope.includes(entity_class.entity.uid):
            return records.none()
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
        return self._granted_rows(target) if target else field.field.related_model._base_manager.all()

    def link_targets_among(self, field: AttributeField, keys: Sequence[Any]) -> set[Any]:
        target = self.state.classes.get(str(field.attribute.to))
        if target and len(keys) == 1 and not self.hides_links(field):
            return {key for key in keys if key in INTEGER_RANGE and PlainRows(target).get(key)}
        targets = self.link_targets(field).values_list("pk", flat=True)
        return {key for batch in batched(keys) for key in targets.filter(pk__in=batch)}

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
        known = self._seen.setdefault(entity_class, {})
        rows = self._granted_rows(entity_class).values_list("pk", flat=True)
        for batch in batched(wanted - known.keys()):
            known |= dict.fromkeys(batch, False) | dict.fromkeys(rows.filter(pk__in=batch), True)
        return {key for key in wanted if known[key]}

    def may_browse(self, target: str) -> bool:
        """Whether the user may view the records of an entity or a host model."""
        if not is_host(target):
            return self.may("view", self.state.classes[target].entity)
        options = host_models()[target]._meta
        return self.scope.entities is None and any(
            self.user.has_perm(f"{options.app_label}.{verb}_{options.model_name}") for verb in ("view", "change")
        )

    def may_see(self, field: AttributeField) -> bool:
        """In a record that the user has access to. A formula shows only what they could work out themselves."""
        if field not in self._visible:
            permissions = field.attribute.permissions
            if not self._is_in_scope(field):
                self._visible[field] = False
            elif permissions.view is not None:
                self._visible[field] = self._is_in(permissions.view + (permissions.change or ()))
            else:
                uses = field.formula.uses if field.attribute.formula and not self.user.is_superuser else ()
                self._visible[field] = all(map(self._may_read, uses))
        return self._visible[field]

    def may_name(self, member: Member) -> bool:
        """In a query's formula. A link may be named even if the records that it leads to are hidden."""
        owner, name = member.identity
        if member.attribute.uid == KEY_UID:
            return True
        return self.may_browse(owner) and (is_host(owner) or self.may_see(self.state.classes[owner].fields[name]))

    def may_edit(self, field: AttributeField) -> bool:
        """In a record that the user may add or change."""
        groups = field.attribute.permissions.change
        is_typed = not (field.attribute.formula or field.attribute.on_save)
        return is_typed and self.may_see(field) and (groups is None or self._is_in(groups))

    def may_press(self, entity: Entity, button: Automation) -> bool:
        """On a record that the user sees. It takes no permission to change the record."""
        return self.may("view", entity) and self.scope.allows("change", entity.uid) and self._is_in(button.groups)

    def visible(self, entity_class: EntityClass) -> dict[str, AttributeField]:
        return {name: each for name, each in entity_class.fields.items() if self.may_see(each)}

    def may_see_display(self, entity_class: EntityClass) -> bool:
        display = entity_class.display
        return self.may("view", entity_class.entity) and (display is None or self.may_see(display))

    def may_see_record(self, record: Any) -> bool:
        entity_class = record._entity_class
        return self.may("view", entity_class.entity) and (
            record.pk is None or _SEEN in vars(record) or bool(self.seen_among(entity_class, [record.pk]))
        )

    def name_fields(self, entity_class: EntityClass) -> list[AttributeField]:
        """The attributes that name a record for this user. With none, it goes by its id."""
        return list(filter(self.may_see, entity_class.name_fields)) if self.may("view", entity_class.entity) else []

    def name_of(self, record: Any) -> str:
        fields = self.name_fields(record._entity_class) if self.may_see_record(record) else []
        return compose_name(record._entity_class, record.pk, {each: getattr(record, each.name) for each in fields})

    def _is_in_scope(self, field: AttributeField) -> bool:
        """A formula must stay within a token's entities, even if `permissions.view` shows it to the user."""
        if self.scope.entities is None:
            return True
        uses = field.formula.uses if field.attribute.formula else ()
        return self.scope.includes(field.entity.uid) and all(map(self._stays_in_scope, uses))

    def _stays_in_scope(self, member: Member) -> bool:
        owner, name = member.identity
        reached = (self.state.classes.get(each) for each in (owner, member.leads_to or owner))
        if not all(each and self.scope.includes(each.entity.uid) for each in reached):
            return False
        return not member.attribute.formula or self._is_in_scope(self.state.classes[owner].fields[name])

    def _may_read(self, member: Member) -> bool:
        owner, name = member.identity
        if member.leads_to and not self.may_browse(member.leads_to):
            return False
        return is_host(owner) or member.attribute.uid == KEY_UID or self.may_see(self.state.classes[owner].fields[name])

    def _is_in(self, groups: tuple[str, ...]) -> bool:
        return bool(self.user.is_active and (self.user.is_superuser or (groups and not self.groups.isdisjoint(groups))))

    @cached_property
    def groups(self) -> set[str]:
        return set(self.user.groups.values_list("name", flat=True))
