"""Finds the records that the names in a link's cells stand for, among those that the user may see."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dynmodel.admin.cells.describing import link_target
from dynmodel.admin.cells.requests import Edit
from dynmodel.records.access import Access
from dynmodel.records.users import is_user_model, user_name, users_named
from dynmodel.records.wording.labels import in_sentence
from dynmodel.schema.names import quote
from dynmodel.schema.parsing import parse_integer, parse_text
from dynmodel.schema.values import MAX_LINKS
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.text.matching import any_holds, fold, search_terms

#: How many records are compared with a name.
MAX_CANDIDATES = 5000


class LinkReader:
    def __init__(self, access: Access, field: AttributeField, edits: Sequence[Edit]) -> None:
        self._access, self._field = access, field
        self._target = str(field.attribute.to)
        self._noun = in_sentence(field.field.related_model._meta.verbose_name)
        # Reading all names once is quicker than searching for many.
        self._reads_all = len({each.text for each in edits if not each.keys}) > 5
        self._found: dict[str, list[Any]] = {}

    def read(self, edit: Edit) -> Any:
        """An id, or for a `many` a list of them. Raises ValueError."""
        fits = edit.target == link_target(self._field) and (self._field.is_many or len(edit.keys or ()) == 1)
        if edit.keys and fits:
            keys = list(map(self._field.rules.parse_key, edit.keys))
        else:
            keys = list(map(self._key_of, self._names(parse_text(edit.text.strip()) or "")))
        return list(dict.fromkeys(keys)) if self._field.is_many else keys[0]

    def _names(self, text: str) -> list[str]:
        """A name may itself have a comma."""
        if not self._field.is_many or (len(text) < 500 and self._find(text)):
            return [text]
        names = [
            name for part in re.split("[;\n]" if re.search("[;\n]", text) else ",", text) if (name := part.strip())
        ]
        if len(names) > MAX_LINKS:
            raise ValueError(_("A record may have %s links at most.") % f"{MAX_LINKS:,}")
        return names

    def _key_of(self, name: str) -> Any:
        keys, words = self._find(name), {"noun": self._noun, "name": quote(name)}
        if len(keys) > 1:
            raise ValueError(_("More than one %(noun)s is called %(name)s. Pick one from the list.") % words)
        if not keys:
            raise ValueError(_("There is no %(noun)s called %(name)s.") % words)
        return keys[0]

    def _find(self, name: str) -> list[Any]:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> list[Any]:
        access, target = self._access, self._access.state.classes.get(self._target)
        if is_user_model(self._target):
            return _called(name, _index(users_named(re.sub("[()]", " ", name)), _names_of_user))
        if not access.may_browse(self._target):
            return self._by_number(name, "pk")
        if target is None:
            return _called(name, self._all_names)
        naming = access.name_fields(target)
        if not naming or target.naming.is_number:
            found = self._by_number(name, naming[0].name if naming else "pk")
        elif all(each.attribute.definition.is_text for each in naming) and not (self._reads_all and self._is_small):
            found = self._by_words(target, name, [each.name for each in naming])
        else:
            found = _called(name, self._all_names)
        return found or self._by_unique_text(target, name)

    def _by_words(self, target: EntityClass, name: str, columns: list[str]) -> list[Any]:
        records = self._access.named_rows(target)
        # An exact match can use an index, and is found however many other names contain it.
        if len(columns) == 1 and (found := list(records.filter(**{columns[0]: name}).values_list("pk", flat=True)[:2])):
            return found
        words = (any_holds(columns, word) for word in search_terms(name.replace('"', " ")))
        return _called(name, _index(records.filter(*words), self._names_of))

    def _by_number(self, name: str, column: str) -> list[Any]:
        """Such as "Invoice 98", or just "98". After a "#", the number is the id."""
        text = name[len(self._noun) :] if name.lower().startswith(self._noun.lower()) else name
        if text.strip().startswith("#"):
            text, column = text.strip()[1:], "pk"
        with suppress(ValueError):
            number = (self._field.rules.parse_key if column == "pk" else parse_integer)(text.strip())
            return list(self._targets.filter(**{column: number}).values_list("pk", flat=True)[:2])
        return []

    def _by_unique_text(self, target: EntityClass, name: str) -> list[Any]:
        """Such as a code or an email address."""
        visible = self._access.visible(target).values()
        unique = (each for each in visible if each.attribute.unique and each.attribute.definition.is_text)
        found = (self._targets.filter(**{each.name: name}).values_list("pk", flat=True) for each in unique)
        return list({key for keys in found for key in keys})

    @property
    def _targets(self) -> QuerySet[Any]:
        return self._access.link_targets(self._field)

    @cached_property
    def _is_small(self) -> bool:
        return self._targets[: MAX_CANDIDATES + 1].count() <= MAX_CANDIDATES

    @cached_property
    def _all_names(self) -> "_Index | None":
        target = self._access.state.classes.get(self._target)
        return _index(self._access.named_rows(target) if target else self._targets, self._names_of)

    def _names_of(self, record: Any) -> list[str]:
        return [self._access.name_of(record) if self._target in self._access.state.classes else str(record)]


#: Under each folded name: the name itself and the id, for each record that has it.
_Index = dict[str, list[tuple[str, Any]]]


def _names_of_user(user: Any) -> list[str]:
    return [user_name(user), str(user.get_username()), getattr(user, "get_full_name", str)()]


def _folded(name: str) -> str:
    return " ".join(fold(name).split())


def _index(records: QuerySet[Any], names_of: Callable[[Any], list[str]]) -> _Index | None:
    """None if there are too many."""
    candidates, index = list(records[: MAX_CANDIDATES + 1]), defaultdict(list)
    for record in candidates:
        for name in names_of(record):
            index[_folded(name)].append((name, record.pk))
    return dict(index) if len(candidates) <= MAX_CANDIDATES else None


def _called(name: str, index: _Index | None) -> list[Any]:
    """Case and accents count only where they tell records apart."""
    if index is None:
        raise ValueError(_("There are too many records to find %s by its name. Pick it from the list.") % quote(name))
    alike = index.get(_folded(name), [])
    return list({key for each, key in alike if each == name} or {key for _each, key in alike})
