"""Random edits on both sides of a reshape, going back and forward between them, against a plain account.

Set MACHINE_EXAMPLES for a longer run.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from dynmodel.models import ActiveModel, Change, ShapeSet, Version
from dynmodel.records import Records
from dynmodel.storage.models import FilledRecord
from tests.support.model import drop_entity_tables, go_back, live_yaml, publish_yaml, records

PLAIN = "entities: [{name: Item, attributes: [{name: street, type: text}, {name: land, type: text}]}]"
RESHAPED = """
entities:
  - {name: Item, attributes: [{name: land, type: reference, to: Land, create_missing: true}]}
  - {name: Land, attributes: [{name: name, type: string, unique: true}]}
  - name: Part
    attributes: [{name: item, type: reference, to: Item, on_delete: cascade}, {name: street, type: text}]
    fill: {from: Item, where: street is not null, with: {item: id, street: street}}
"""
streets = st.sampled_from([None, "a", "b", "c"])
lands = st.sampled_from([None, "Peru", " peru", "Chad", "C had", "Mali"])
picks = st.integers(0, 99)


def pick(items, number):
    return sorted(items)[number % len(items)]


def key_of(land):
    return land and land.replace(" ", "").lower()


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        publish_yaml(PLAIN)
        self.text, self.is_plain = None, True
        #: By item: its street while plain, and its land.
        self.streets, self.lands = {}, {}
        #: By item: the street that its part was last given, and the one that it has. A deleted part has none.
        self.given, self.parts = {}, {}
        #: The streets of the parts that were edited, and whose items are gone.
        self.strays = []
        for street, land in (("a", "Peru"), (None, None), ("b", " peru")):
            self.add_item(street, land)

    def teardown(self):
        for model in (ActiveModel, Version, Change, ShapeSet, FilledRecord):
            model.objects.all().delete()
        drop_entity_tables()

    @rule(street=streets, land=lands)
    def add_item(self, street, land):
        key = Records("Item").create({"street": street, "land": land} if self.is_plain else {})["id"]
        self.streets[key], self.lands[key] = (street, land) if self.is_plain else (None, None)

    @precondition(lambda self: self.is_plain)
    @rule(number=picks, street=streets, land=lands)
    def edit_item(self, number, street, land):
        key = pick(self.streets, number)
        Records("Item").update(key, {"street": street, "land": land})
        self.streets[key], self.lands[key] = street, land

    @precondition(lambda self: len(self.streets) > 1)
    @rule(number=picks)
    def delete_item(self, number):
        key = pick(self.streets, number)
        Records("Item").delete(key)
        del self.streets[key], self.lands[key]
        if (street := self.parts.pop(key, None)) not in (None, self.given.get(key)) and self.is_plain:
            self.strays.append(street)

    @precondition(lambda self: not self.is_plain and self.parts)
    @rule(number=picks, street=streets)
    def edit_or_delete_part(self, number, street):
        key = pick(self.parts, number)
        part = records("Part").get(item=key).pk
        if street:
            Records("Part").update(part, {"street": street})
            self.parts[key] = street
        else:
            Records("Part").delete(part)
            del self.parts[key]

    @rule(by_file=st.booleans())
    def turn_round(self, by_file):
        self.is_plain = not self.is_plain
        if self.is_plain:
            go_back(1)
            return
        publish_yaml(self.text or RESHAPED, confirm=True) if by_file or not self.text else go_back(2)
        self.text = live_yaml()
        for key, street in self.streets.items():
            given, part = self.given.get(key), self.parts.get(key)
            if street is None and part is not None and part == given:
                del self.parts[key], self.given[key]
            elif street not in (None, given) and part in (None, given, street):
                self.parts[key] = self.given[key] = street

    @invariant()
    def every_value_is_there_once(self):
        if self.is_plain:
            assert dict(records("Item").values_list("id", "street")) == self.streets
            assert dict(records("Item").values_list("id", "land")) == self.lands
            return
        parts = list(records("Part").values_list("item", "street"))
        assert sorted(each for each in parts if each[0]) == sorted(self.parts.items())
        assert sorted(street for item, street in parts if not item) == sorted(self.strays)
        linked = {key: key_of(name) for key, name in records("Item").values_list("id", "land__name")}
        assert linked == {key: key_of(land) for key, land in self.lands.items()}
        names = list(map(key_of, records("Land").values_list("name", flat=True)))
        assert len(names) == len(set(names))


@pytest.mark.slow
def test_nothing_is_doubled_or_lost_however_often_a_reshape_is_taken_back_and_repeated(database):
    examples = os.environ.get("MACHINE_EXAMPLES")
    run_state_machine_as_test(
        Machine,
        settings=settings(
            max_examples=int(examples or 3),
            stateful_step_count=25,
            derandomize=not examples,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
