"""Random edits, reshapes, writes, deletes, undos, restores and purges, against a plain account of every cell.

The account knows nothing of columns or marks. It notes each write, and what each cell held under each version.
A record in the trash goes through the publishes that it has missed when it comes back, or at a purge.
Set MACHINE_EXAMPLES for a longer run, and ONLINE=1 to publish as for large tables on PostgreSQL.
"""

import os
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count

import pytest
from django.db import connection
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dynmodel.errors import ConflictError, InvalidArgumentError
from dynmodel.host import writing
from dynmodel.models import ActiveModel, Change, ShapeSet, Version
from dynmodel.publishing import purge
from dynmodel.records import Records, undo_change_set
from dynmodel.review.assessment import assess
from dynmodel.schema import Document, ModelInvalidError, read_yaml, write_yaml
from dynmodel.storage.models import FilledRecord
from dynmodel.storage.state import current_state
from tests.support.model import drop_entity_tables, go_back, live_yaml, publish_yaml, records

KINDS = {
    "text": {"type": "text"},
    "short": {"type": "string", "length": 2},
    "integer": {"type": "integer"},
    "enum": {"type": "enum", "enumeration": "Colour"},
    "reference": {"type": "reference", "to": "Tag", "on_delete": "cascade"},
    "many": {"type": "many", "to": "Tag"},
}
TEXTS = ["1", "02", "007", "red", "blue", "t1", "t2", "t1, t2", "other"]
TAGS = frozenset({1, 2, 3})
LINKS = ("reference", "many")
picks = st.integers(0, 999)


def pick(items, number):
    return list(items)[number % len(items)]


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    required: bool = False
    fill: str | None = None


@dataclass(frozen=True)
class Model:
    #: By uid.
    attributes: dict
    #: Each live colour, with those that it replaces.
    colours: dict
    has_items: bool = True
    #: The further entities that a reshape adds.
    others: tuple = ()

    def text(self):
        attributes = [
            {
                "uid": uid,
                "name": each.name,
                "required": each.required,
                "fill": each.fill and f"'{each.fill}'",
                **KINDS[each.kind],
            }
            for uid, each in self.attributes.items()
        ]
        colours = [{"name": name, "uid": name, "replaces": old} for name, old in self.colours.items()]
        entities = [{"name": "Tag", "attributes": [{"name": "name", "type": "string"}]}]
        entities += [{"name": "Item", "uid": "item", "attributes": attributes}] * self.has_items + list(self.others)
        return write_yaml(
            Document.model_validate({"enumerations": [{"name": "Colour", "values": colours}], "entities": entities})
        )


@dataclass(frozen=True)
class Deletion:
    change_set: str
    keys: tuple
    #: The tag whose cascade took them.
    tag: int | None
    #: The attributes that had been published by then.
    known: frozenset


@dataclass(frozen=True)
class Edit:
    change_set: str
    cell: tuple
    version: int
    #: The cell's forms and its last write before the edit, and the form after it.
    forms: tuple
    write: tuple
    after: tuple


def linked(form):
    kind, value = form
    return set() if value is None or kind not in LINKS else {value} if kind == "reference" else set(value)


def last_change_set():
    return Change.objects.latest("id").change_set


def is_undone(change_set):
    try:
        undo_change_set(change_set)
    except (ConflictError, InvalidArgumentError):
        return False
    return True


class Machine(RuleBasedStateMachine):
    """A cell is its forms, oldest first: `(kind, value)` as last written, then as each conversion left it."""

    def __init__(self):
        super().__init__()
        self.names = (f"a{number}" for number in count())
        self.model, self.versions = None, {}
        self.tags, self.ids = set(), []
        self.cells = {}
        #: By cell: the version under which it was last written, and its forms then.
        self.writes = {}
        #: By version: the cells when it was replaced.
        self.snapshots = {}
        #: The cells of records that were added while their attribute was retired.
        self.unborn = set()
        self.oldest = 1
        #: Every value that each cell has ever shown.
        self.seen = set()
        #: Those of them that it showed right after a publish.
        self.given = set()
        self.deletions, self.edits = [], []
        #: By the id of a record in the trash: the publishes that it has yet to go through.
        self.missed = {}

    @initialize(kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=2), number=picks)
    def start(self, kinds, number):
        attributes = {(name := next(self.names)): Attribute(name, kind) for kind in kinds}
        self.publish(Model(attributes, {"red": (), "green": (), "blue": ()}))
        self.tags = {records("Tag").create(name=f"t{each}").pk for each in sorted(TAGS)}
        for offset in range(5):
            self.insert(number + offset)
        self.delete(number)

    def teardown(self):
        for model in (ActiveModel, Version, Change, ShapeSet, FilledRecord):
            model.objects.all().delete()
        drop_entity_tables()

    def convert(self, form, kind, model, is_logged=False):
        """A logged link still leads to a tag that is in the trash."""
        source, value = form
        targets = TAGS if is_logged else self.tags
        if value is None:
            return None
        if source in ("reference", "many"):
            keys = [value] if source == "reference" else sorted(value)
            if kind == "integer" or kind == "reference":
                return keys[0] if kind == "integer" or keys[0] in targets else None
            if kind == "many":
                return frozenset(keys) & targets or None
            value = ", ".join(f"t{key}" for key in keys if key in targets)
        elif source == "integer" and kind in ("reference", "many"):
            value = f"t{value}"
        text = str(value)
        found = {
            key for key in self.tags if f"t{key}" in (map(str.strip, text.split(",")) if kind == "many" else [text])
        }
        return {
            "text": text or None,
            "short": text[:2] or None,
            "integer": int(text) if text.isdigit() else None,
            "enum": next((name for name, old in model.colours.items() if text in (name, *old)), None),
            "reference": min(found, default=None),
            "many": frozenset(found) or None,
        }[kind]

    def carried(self, forms, kind, model, is_logged):
        """Changing a type back returns the earliest form that the new type holds as it is."""
        for at, (earlier, value) in enumerate(forms[:-1]):
            is_same_kind = earlier == kind or {earlier, kind} == {"text", "short"}
            if is_same_kind and (
                value is None or kind in ("reference", "many") or self.convert(forms[at], kind, model) == value
            ):
                return (*forms[: at + 1], (kind, self.convert(forms[at], kind, model, is_logged)))
        return (*forms, (kind, self.convert(forms[-1], kind, model, is_logged)))

    def expected(self, previous, model, number, uid, key):
        attribute, old, is_logged = model.attributes[uid], previous.attributes.get(uid), key in self.missed
        forms = self.cells.get((uid, key), ((attribute.kind, None),))
        if number is not None:
            written_under, written = self.writes.get((uid, key), (0, ((attribute.kind, None),)))
            then = self.snapshots.get(number, self.cells)
            forms = written if written_under > number or (uid, key) not in then else then[uid, key]
            forms = (*forms, (attribute.kind, self.convert(forms[-1], attribute.kind, model, is_logged)))
        elif (
            old is None
            or old.kind != attribute.kind
            or (attribute.kind == "enum" and model.colours != previous.colours)
        ):
            forms = self.carried(forms, attribute.kind, model, is_logged)
        is_due = attribute.required or (old is None and (number is None or (uid, key) in self.unborn))
        if forms[-1][1] is None and attribute.fill and is_due and not is_logged:
            value = self.convert(("text", attribute.fill), attribute.kind, model)
            # A fill that stands in for a value that did not convert leaves that value recoverable.
            was_lost = len(forms) > 1 and forms[-2][1] is not None
            forms = (*(forms[:-1] if was_lost else ()), (attribute.kind, value))
        return forms

    def expected_cells(self, previous, model, number, keys):
        uids = model.attributes if previous and model.has_items else ()
        return {(uid, key): self.expected(previous, model, number, uid, key) for uid in uids for key in keys}

    def note_publish(self, cells, version):
        self.cells |= cells
        self.writes |= {cell: (version, cells[cell]) for cell in self.unborn & cells.keys()}
        self.unborn -= cells.keys()
        self.given |= {(*cell, forms[-1][1]) for cell, forms in cells.items()}

    def catch_up(self, key):
        for previous, model, number, before in self.missed[key]:
            self.snapshots[before] |= {cell: forms for cell, forms in self.cells.items() if cell[1] == key}
            self.note_publish(self.expected_cells(previous, model, number, [key]), before + 1)
        self.missed[key] = []

    def publish(self, model, number=None):
        cells = self.expected_cells(self.model, model, number, self.ids)
        must_fail = any(forms[-1][1] is None and model.attributes[uid].required for (uid, _), forms in cells.items())
        before = current_state().number
        try:
            publish_yaml(model.text(), confirm=True) if number is None else go_back(number)
        except ModelInvalidError as error:
            refusal = error.findings[0].code
        else:
            refusal = None
        assert refusal == ("REQUIRED_BUT_EMPTY" if must_fail else None)
        if current_state().number > before:
            self.snapshots[before], self.versions[before + 1] = dict(self.cells), model
            self.note_publish(cells, before + 1)
            for missed in self.missed.values():
                missed.append((self.model, model, number, before))
            self.model = model if model.has_items else replace(self.model, has_items=False, colours=model.colours)
        elif not must_fail:
            assert all(self.cells[cell][-1] == forms[-1] for cell, forms in cells.items())

    def edit(self, number, **changes):
        uid = pick(self.model.attributes, number)
        self.publish(
            replace(
                self.model, attributes={**self.model.attributes, uid: replace(self.model.attributes[uid], **changes)}
            )
        )

    def note_write(self, uid, key, value):
        self.cells[uid, key] = ((self.model.attributes[uid].kind, value),)
        self.writes[uid, key] = current_state().number, self.cells[uid, key]

    def sample(self, attribute, number):
        text = pick(TEXTS, number)
        choices = {
            "text": [text],
            "short": [text[:2]],
            "integer": [1, 2, 30, 456],
            "enum": list(self.model.colours),
            "reference": sorted(self.tags),
            "many": [frozenset(sorted(self.tags)[:size]) for size in (1, 2)],
        }[attribute.kind]
        return None if number % 5 == 0 and not attribute.required else pick(choices, number // 7)

    def store(self, record, values):
        for attribute, value in values.items():
            if attribute.kind != "many":
                setattr(record, attribute.name + "_id" * (attribute.kind == "reference"), value)
        record.save()
        for attribute, value in values.items():
            if attribute.kind == "many":
                getattr(record, attribute.name).set(value or ())

    has_items = precondition(lambda self: self.model.has_items)
    has_attributes = precondition(lambda self: self.model.has_items and self.model.attributes)

    @has_items
    @rule(number=picks)
    def insert(self, number):
        record = records("Item").model()
        values = {each: self.sample(each, number + at) for at, each in enumerate(self.model.attributes.values())}
        self.store(record, values)
        self.ids.append(record.pk)
        for uid, each in self.model.attributes.items():
            self.note_write(uid, record.pk, values[each])
        self.unborn |= {(uid, record.pk) for uid in self.known_uids() - self.model.attributes.keys()}

    def known_uids(self):
        return frozenset(uid for model in self.versions.values() for uid in model.attributes)

    @precondition(lambda self: self.model.has_items and self.model.attributes and self.ids)
    @rule(which=picks, row=picks, number=picks)
    def write(self, which, row, number):
        uid, key = pick(self.model.attributes, which), pick(self.ids, row)
        value = self.sample(self.model.attributes[uid], number)
        # Writing what a publish once put there counts as no write, so that is never done here.
        if (uid, key, value) not in self.seen:
            with writing():
                self.store(records("Item").get(pk=key), {self.model.attributes[uid]: value})
            cell = uid, key
            earlier = self.cells[cell], self.writes.get(cell, (0, ((self.model.attributes[uid].kind, None),)))
            self.note_write(uid, key, value)
            self.edits.append(Edit(last_change_set(), cell, current_state().number, *earlier, self.cells[cell][-1]))

    def live_edits(self):
        live = self.live_cells()
        return [each for each in self.edits if each.cell in live]

    @precondition(lambda self: self.live_edits())
    @rule(number=picks)
    def undo_a_write(self, number):
        edit = pick(self.live_edits(), number)
        attribute, present = self.model.attributes[edit.cell[0]], self.cells[edit.cell][-1]
        before, after = (self.convert(each, attribute.kind, self.model, True) for each in (edit.forms[-1], edit.after))
        is_lost = before is None and (attribute.required or edit.forms[-1][1] is not None)
        can_be_stored = not is_lost and linked((attribute.kind, before)) <= self.tags
        is_retyped = attribute.kind != edit.after[0] and {attribute.kind, edit.after[0]} != {"text", "short"}
        if edit is not [each for each in self.edits if each.cell == edit.cell][-1]:
            # Links merge. Any other later edit stands.
            if attribute.kind != "many" and present[1] not in (before, after):
                assert not is_undone(edit.change_set)
        elif edit.version == current_state().number:
            assert is_undone(edit.change_set) == can_be_stored
            if can_be_stored:
                self.cells[edit.cell], self.writes[edit.cell] = edit.forms, edit.write
                self.edits.remove(edit)
        elif (
            attribute.kind != "many" and before != present[1] and (is_retyped or (*edit.cell, before) not in self.given)
        ):
            if is_undone(edit.change_set):
                assert can_be_stored
                self.note_write(*edit.cell, before)
                self.edits = [each for each in self.edits if each.cell != edit.cell]
            else:
                assert not can_be_stored or present != edit.after

    def note_deletion(self, keys, tag=None):
        self.ids = [key for key in self.ids if key not in keys]
        self.missed |= {key: [] for key in keys}
        self.deletions.append(Deletion(last_change_set(), tuple(keys), tag, self.known_uids()))

    @precondition(lambda self: self.model.has_items and len(self.ids) > 1)
    @rule(number=picks)
    def delete(self, number):
        key = pick(self.ids, number)
        Records("Item").delete(key)
        self.note_deletion([key])

    @precondition(lambda self: len(self.tags) > 1)
    @rule(number=picks)
    def delete_a_tag(self, number):
        tag = pick(sorted(self.tags), number)
        holders = {(form[0], key) for (_, key), form in self.live_cells().items() if tag in linked(form)}
        if all(kind == "reference" for kind, _ in holders):
            records("Tag").filter(pk=tag).delete()
            self.tags.remove(tag)
            self.note_deletion(sorted(key for _, key in holders), tag)

    @precondition(lambda self: self.model.has_items and self.deletions)
    @rule(number=picks)
    def bring_back_from_the_trash(self, number):
        deletion = pick(self.deletions, number)
        account = ("tags", "cells", "writes", "snapshots", "unborn", "missed")
        untouched = {name: deepcopy(getattr(self, name)) for name in account}
        self.tags |= {deletion.tag} - {None}
        filled, can_return = set(), True
        for key in deletion.keys:
            self.catch_up(key)
            del self.missed[key]
            for uid, each in self.model.attributes.items():
                if self.cells[uid, key][-1][1] is None and each.fill and (each.required or uid not in deletion.known):
                    self.note_write(uid, key, self.convert(("text", each.fill), each.kind, self.model))
                    filled.add(key)
                form = self.cells[uid, key][-1]
                can_return &= linked(form) <= self.tags and not (each.required and form[1] is None)
        assert is_undone(deletion.change_set) == can_return
        if not can_return:
            vars(self).update(untouched)
            return
        self.deletions.remove(deletion)
        self.ids += deletion.keys
        self.every_cell_holds_what_it_must()
        # No publish gave these fills, so the account cannot tell which versions they belong to.
        for key in filled:
            Records("Item").erase(key)
            self.ids.remove(key)

    @has_items
    @rule(kind=st.sampled_from(list(KINDS)), fill=st.sampled_from([None, *TEXTS]), reuse=picks)
    def add_attribute(self, kind, fill, reuse):
        uid, live = next(self.names), {each.name for each in self.model.attributes.values()}
        name = pick(
            sorted(
                {uid, *(each.name for model in self.versions.values() for each in model.attributes.values())} - live
            ),
            reuse,
        )
        self.publish(replace(self.model, attributes={**self.model.attributes, uid: Attribute(name, kind, fill=fill)}))

    @has_attributes
    @rule(number=picks)
    def remove_attribute(self, number):
        gone = pick(self.model.attributes, number)
        self.publish(
            replace(self.model, attributes={uid: each for uid, each in self.model.attributes.items() if uid != gone})
        )

    @has_attributes
    @rule(number=picks)
    def rename_attribute(self, number):
        self.edit(number, name=next(self.names))

    @has_attributes
    @rule(number=picks, kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=2))
    def change_type(self, number, kinds):
        for kind in kinds:
            self.edit(number, kind=kind)

    @has_attributes
    @rule(number=picks, required=st.booleans(), fill=st.sampled_from([None, *TEXTS]))
    def change_requirement(self, number, required, fill):
        self.edit(number, required=required, fill=fill)

    @precondition(lambda self: self.model.has_items and len(self.model.colours) > 1)
    @rule(number=picks, merges=st.booleans())
    def remove_colour(self, number, merges):
        gone = pick(self.model.colours, number)
        colours = {name: old for name, old in self.model.colours.items() if name != gone}
        if merges:
            colours[pick(colours, number)] += (gone,)
        self.publish(replace(self.model, colours=colours))

    @has_items
    @rule()
    def remove_entity(self):
        self.publish(replace(self.model, has_items=False))

    @has_attributes
    @rule(number=picks)
    def reshape_and_restore(self, number):
        """The attribute moves to a child, where a text also links to a list, and each link of a `many` is a record."""
        uid, version, child = pick(self.model.attributes, number), current_state().number, next(self.names).upper()
        moved, cells = self.model.attributes[uid], {key: self.cells[uid, key][-1][1] for key in self.ids}
        is_many, is_text = moved.kind == "many", moved.kind in ("text", "short")
        attributes = [
            {"name": "item", **KINDS["reference"], "to": "Item"},
            {"name": "value", **KINDS["reference" if is_many else moved.kind]},
            {"name": "words", "type": "many", "to": f"{child}Word", "create_missing": True},
        ]
        given = {"item": "id", "value": moved.name, "words": moved.name if is_text else None}
        fill = {"from": "Item" + f".{moved.name}" * is_many, "where": f"{moved.name} is not null", "with": given}
        others = (
            {"name": child, "attributes": attributes, "fill": fill},
            {"name": f"{child}Word", "attributes": [{"name": "name", "type": "string", "unique": True}]},
        )
        kept = {key: each for key, each in self.model.attributes.items() if key != uid}
        self.publish(replace(self.model, attributes=kept, others=others))
        made = [
            (key, each) for key, value in cells.items() if value is not None for each in (value if is_many else [value])
        ]
        assert sorted(records(child).values_list("item", "value")) == sorted(made)
        words = {(key, word.strip()) for key, text in made if is_text for word in text.split(",")}
        assert set(records(child).filter(words__isnull=False).values_list("item", "words__name")) == words
        self.publish(self.versions[version], version)

    @rule(number=picks)
    def restore(self, number):
        number = pick(
            [each for each in self.versions if each >= self.oldest and not self.versions[each].others], number
        )
        self.publish(self.versions[number], number)

    @precondition(lambda self: self.model.has_items and len(self.versions) > self.oldest + 4)
    @rule()
    def purge(self):
        purge(confirm=True)
        self.oldest = current_state().number
        for key in self.missed:
            self.catch_up(key)
        self.cells = {cell: forms[-1:] for cell, forms in self.cells.items() if cell[0] in self.model.attributes}
        self.writes = {cell: (0, forms) for cell, forms in self.cells.items()}
        recent = (each for each in self.edits if each.version == self.oldest)
        self.edits = [replace(each, forms=each.forms[-1:], write=(0, each.forms[-1:])) for each in recent]

    def live_cells(self):
        uids = self.model.attributes if self.model.has_items else ()
        return {(uid, key): self.cells[uid, key][-1] for uid in uids for key in self.ids}

    @invariant()
    def every_cell_holds_what_it_must(self):
        found = {}
        for record in records("Item").all() if self.model.has_items else ():
            for uid, each in self.model.attributes.items():
                value = getattr(record, each.name + "_id" * (each.kind == "reference"))
                value = frozenset(value.values_list("pk", flat=True)) or None if each.kind == "many" else value
                found[uid, record.pk] = each.kind, value
        assert found == self.live_cells()
        self.seen |= {(*cell, value) for cell, (_, value) in found.items()}

    @invariant()
    def the_tables_match_the_document(self):
        if not self.model.has_items:
            return
        fields = current_state().entity_class("Item").fields
        columns = {
            fields[each.name].field.column: each for each in self.model.attributes.values() if each.kind != "many"
        }
        with connection.cursor() as cursor:
            described = connection.introspection.get_table_description(cursor, "dyn_item")
            relations = connection.introspection.get_relations(cursor, "dyn_item")
            for each in fields.values():
                if each.is_many:
                    assert len(connection.introspection.get_relations(cursor, each.field.m2m_db_table())) == 2
        assert {each.name for each in described} >= columns.keys()
        assert {each.name for each in described if not each.null_ok} == {
            "id",
            *(name for name, each in columns.items() if each.required),
        }
        assert relations.keys() == {name for name, each in columns.items() if each.kind == "reference"}

    @invariant()
    def the_second_diff_is_empty(self):
        again = assess(read_yaml(live_yaml()).document, current_state())
        assert (again.changes, again.migration.tables) == ([], {})


@pytest.mark.slow
def test_no_value_is_lost_whatever_is_published_written_deleted_and_restored(database):
    examples = os.environ.get("MACHINE_EXAMPLES")
    run_state_machine_as_test(
        Machine,
        settings=settings(
            max_examples=int(examples or 10),
            stateful_step_count=25,
            derandomize=not examples,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
