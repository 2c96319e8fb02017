"""Random edits, writes, restores and purges, against a plain account of what every cell must hold.

The account knows nothing of columns or marks. It notes each write, and what each cell held under each version.
Set MACHINE_EXAMPLES for a longer run.
"""

import os
from dataclasses import dataclass, replace
from itertools import count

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

from dynmodel.models import ActiveModel, Version
from dynmodel.publishing import purge
from dynmodel.review.assessment import assess
from dynmodel.schema import Document, ModelInvalidError, read_yaml, write_yaml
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
        entities += [{"name": "Item", "uid": "item", "attributes": attributes}] * self.has_items
        return write_yaml(
            Document.model_validate({"enumerations": [{"name": "Colour", "values": colours}], "entities": entities})
        )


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

    @initialize(kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=2), number=picks)
    def start(self, kinds, number):
        attributes = {(name := next(self.names)): Attribute(name, kind) for kind in kinds}
        self.publish(Model(attributes, {"red": (), "green": (), "blue": ()}))
        self.tags = {records("Tag").create(name=f"t{each}").pk for each in (1, 2, 3)}
        for offset in range(4):
            self.insert(number + offset)

    def teardown(self):
        ActiveModel.objects.all().delete()
        Version.objects.all().delete()
        drop_entity_tables()

    def convert(self, form, kind, model):
        source, value = form
        if value is None:
            return None
        if source in ("reference", "many"):
            keys = [value] if source == "reference" else sorted(value)
            if kind == "integer" or kind == "reference":
                return keys[0] if kind == "integer" or keys[0] in self.tags else None
            if kind == "many":
                return frozenset(keys) & self.tags or None
            value = ", ".join(f"t{key}" for key in keys if key in self.tags)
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

    def carried(self, forms, kind, model):
        """Changing a type back returns the earliest form that the new type holds as it is."""
        for at, (earlier, value) in enumerate(forms[:-1]):
            is_same_kind = earlier == kind or {earlier, kind} == {"text", "short"}
            if is_same_kind and (
                value is None or kind in ("reference", "many") or self.convert(forms[at], kind, model) == value
            ):
                return (*forms[: at + 1], (kind, self.convert(forms[at], kind, model)))
        return (*forms, (kind, self.convert(forms[-1], kind, model)))

    def expected(self, model, number, uid, key):
        attribute, old = model.attributes[uid], self.model.attributes.get(uid)
        forms = self.cells.get((uid, key), ((attribute.kind, None),))
        if number is not None:
            written_under, written = self.writes.get((uid, key), (0, ((attribute.kind, None),)))
            then = self.snapshots.get(number, self.cells)
            forms = written if written_under > number or (uid, key) not in then else then[uid, key]
            forms = (*forms, (attribute.kind, self.convert(forms[-1], attribute.kind, model)))
        elif (
            old is None
            or old.kind != attribute.kind
            or (attribute.kind == "enum" and model.colours != self.model.colours)
        ):
            forms = self.carried(forms, attribute.kind, model)
        is_due = attribute.required or (old is None and (number is None or (uid, key) in self.unborn))
        if forms[-1][1] is None and attribute.fill and is_due:
            value = self.convert(("text", attribute.fill), attribute.kind, model)
            # A fill that stands in for a value that did not convert leaves that value recoverable.
            was_lost = len(forms) > 1 and forms[-2][1] is not None
            forms = (*(forms[:-1] if was_lost else ()), (attribute.kind, value))
        return forms

    def publish(self, model, number=None):
        cells = {}
        if self.model and model.has_items:
            cells = {(uid, key): self.expected(model, number, uid, key) for uid in model.attributes for key in self.ids}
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
            self.cells |= cells
            self.writes |= {cell: (before + 1, cells[cell]) for cell in self.unborn & cells.keys()}
            self.unborn -= cells.keys()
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
        known = {uid for model in self.versions.values() for uid in model.attributes}
        self.unborn |= {(uid, record.pk) for uid in known - self.model.attributes.keys()}

    @has_attributes
    @rule(which=picks, row=picks, number=picks)
    def write(self, which, row, number):
        uid, key = pick(self.model.attributes, which), pick(self.ids, row)
        value = self.sample(self.model.attributes[uid], number)
        # Writing what a publish once put there counts as no write, so that is never done here.
        if (uid, key, value) not in self.seen:
            self.store(records("Item").get(pk=key), {self.model.attributes[uid]: value})
            self.note_write(uid, key, value)

    @precondition(lambda self: len(self.tags) > 1)
    @rule(number=picks)
    def delete_an_unused_tag(self, number):
        key = pick(sorted(self.tags), number)
        linked = [value for kind, value in self.live_cells().values() if kind in ("reference", "many")]
        if not any(value == key or (isinstance(value, frozenset) and key in value) for value in linked):
            records("Tag").filter(pk=key).delete()
            self.tags.remove(key)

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

    @rule(number=picks)
    def restore(self, number):
        number = pick([each for each in self.versions if each >= self.oldest], number)
        self.publish(self.versions[number], number)

    @precondition(lambda self: self.model.has_items and len(self.versions) > self.oldest + 4)
    @rule()
    def purge(self):
        purge(confirm=True)
        self.oldest, live = current_state().number, self.live_cells()
        self.cells = {cell: (form,) for cell, form in live.items()}
        self.writes = {cell: (0, forms) for cell, forms in self.cells.items()}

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


def test_no_value_is_lost_whatever_is_published_written_and_restored(database):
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
