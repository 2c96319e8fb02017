import json
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from agent.builder import sample_sets
from agent.builder.trials.cases import Expectations
from agent.builder.trials.offers import unmet_by_samples
from dynmodel.errors import PermissionDeniedError
from dynmodel.publishing import publish
from dynmodel.records.models import Change
from dynmodel.review import review
from dynmodel.review.sample_records.preview import preview
from dynmodel.schema import Document, ModelInvalidError, apply_operations, read_yaml
from dynmodel.schema.sample_records.marker import samples_named, with_samples
from dynmodel.schema.sample_records.reading import read_samples
from dynmodel.schema.sample_records.tables import SampleTable, follow_edits, uids_used
from dynmodel.schema.uids import assign_uids
from dynmodel.storage.models import SampleSet, WorkingCopy
from dynmodel.storage.state import current_state
from tests.support.language_model import Call
from tests.support.model import OPERATIONS, add, links, live_yaml, records, remove, rename, snapshot, values

FIRM = """\
enumerations:
  - {name: Status, values: [new, {name: paid, label: Settled}]}
entities:
  - name: Team
    attributes:
      - {name: name, type: string, required: true, unique: true, length: 12}
      - {name: lead, type: reference, to: Person, reverse: led}
      - {name: settings, type: json}
    rules: [{name: staffed, check: "count(people) > 0"}]
  - name: Person
    attributes:
      - {name: name, type: string}
      - {name: team, type: reference, to: Team, required: true, reverse: people}
      - {name: friends, type: many, to: Person}
      - {name: owner, type: reference, to: auth.User}
  - name: Bill
    attributes:
      - {name: status, type: enum, enumeration: Status, default: new}
      - {name: due, type: date}
      - {name: sent, type: datetime}
      - {name: note, type: string}
    locked: "status = 'paid'"
    unique: [[status, due]]
    rules: [{name: dated, check: "status = 'new' or due is not null"}]
    automations: [{name: mark, trigger: create, do: [{set: {note: "'fired'"}}]}]
  - name: Line
    attributes:
      - {name: bill, type: reference, to: Bill, required: true, inline: true, on_delete: cascade}
      - {name: amount, type: decimal, min: 0}
"""
DOCUMENT = assign_uids(read_yaml(FIRM).document, Document())
SOUND = {
    "Line": [{"bill": 1, "amount": 12.5}],
    "Bill": [{"status": "Settled", "due": "today+3", "sent": "today-1 9:30"}],
    "Person": [{"name": "A", "team": "Blue", "friends": [2], "owner": "any"}, {"name": "B", "team": 1, "friends": "1"}],
    "Team": [{"name": "Blue", "lead": 2, "settings": {"size": 1.5}}],
}


def tables(by_entity):
    return [SampleTable(entity=name, records=each) for name, each in by_entity.items()]


def waiting(by_entity, text=FIRM):
    """A snapshot that names these samples, as a draft does."""
    document = assign_uids(read_yaml(text).document, current_state().document)
    sample_sets.keep(samples_id := uuid4(), tables(by_entity), document)
    return snapshot(with_samples(text, samples_id))


def errors(result):
    return [each.message for each in result.findings if each.severity == "error"]


def with_samples_of(*operations, **by_entity):
    samples = [{"entity": name, "records": each} for name, each in by_entity.items()]
    return Call("propose_plan", {"title": "T", "summary": "S", "operations": list(operations), "samples": samples})


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ({"Teams": [{}]}, "no entity 'Teams'"),
        ({"Team": [{}, {}]}, "Sample 1 of Team and 1 more: name: This is required."),
        ({"Team": [{"name": "x" * 13}]}, "at most 12 characters"),
        ({"Bill": [{}, {"dew": "2031-01-01"}]}, "Sample 2 of Bill: There is no attribute 'dew'"),
        ({"Bill": [{"status": "lost"}]}, "'lost' is not a value of Status"),
        ({"Bill": [{}], "Line": [{"bill": 2}]}, "from 1 to 1"),
        ({"Line": [{"bill": 1}]}, "sample records of Bill too"),
        ({"Bill": [{}] * 201}, "can add 200 sample records"),
    ],
)
def test_what_the_document_rules_out_is_named(samples, words):
    (problem,) = read_samples(tables(samples), DOCUMENT).problems
    assert words in problem


@pytest.mark.parametrize(
    ("expected", "unmet"),
    [
        ([{"of": "people|person", "at_least": 2, "attributes": ["team"]}], 0),
        ([{"of": "Person", "at_most": 1, "attributes": ["age"]}], 2),
        ([{"of": "Client"}], 1),
        ([], 1),
    ],
)
def test_a_case_can_expect_samples(expected, unmet):
    found = preview(read_samples(tables(SOUND), DOCUMENT), DOCUMENT)
    assert len(list(unmet_by_samples(Expectations.model_validate({"samples": expected}).samples, found))) == unmet


def test_a_circle_of_required_links_is_refused():
    document = read_yaml(FIRM.replace("reverse: led", "reverse: led, required: true")).document
    samples = tables({"Team": [{"name": "T", "lead": 1}], "Person": [{"team": 1}]})
    assert "circle" in read_samples(samples, document).problems[0]


def test_samples_follow_renames_and_lose_only_what_is_removed():
    before = tables({"Bill": [{"status": "paid", "due": "2031-01-01", "note": "n"}], "Line": [{"bill": 1}]})
    steps = [
        remove("Bill", "note"),
        rename("Bill", "due", "note"),
        {"action": "rename_enum_value", "enumeration": "Status", "value": "paid", "new_name": "done"},
        {"action": "remove_entity", "entity": "Line"},
        {"action": "rename_entity", "entity": "Bill", "new_name": "Line"},
    ]
    edited = apply_operations(DOCUMENT, OPERATIONS.validate_python(steps))
    after = follow_edits(before, uids_used(before, DOCUMENT), edited)
    assert list(after) == tables({"Line": [{"status": "done", "note": "2031-01-01"}]})


def test_a_text_names_one_set_and_is_as_it_was_without_it():
    first, second, text = uuid4(), uuid4(), "# Mine\nentities: []\n"
    twice = with_samples(with_samples(text, first), second)
    assert (samples_named(twice), samples_named(text), with_samples(twice, None)) == (second, None, text)


def test_a_publish_adds_them_once_as_one_change_set_that_one_undo_removes(root, api):
    draft = waiting(SOUND)
    shown = review(draft)
    assert (errors(shown), shown.samples.count) == ([], 5)
    assert shown.samples.tables[1].rows == (("A", "Blue", "B", "Whoever publishes"), ("B", "Blue", "A", ""))
    added = publish(draft, author=root).samples
    assert (values("Team", "lead"), links("Person", "friends")) == ([2], [[2], [1]])
    assert (values("Team", "settings"), values("Person", "owner")) == ([{"size": 1.5}], [root.pk, None])
    assert (values("Bill", "due"), values("Bill", "note")) == ([timezone.localdate() + timedelta(days=3)], [None])
    assert set(Change.objects.values_list("change_set", "actor")) == {(added.change_set, "root")}

    again = snapshot(with_samples(live_yaml(), samples_named(draft.candidate_yaml)))
    assert (review(again).has_changes, review(again).samples.added) == (False, added)
    assert (publish(again, author=root).samples, records("Line").count()) == (added, 1)
    assert SampleSet.objects.get().tables == []
    api("POST", f"change-sets/{added.change_set}/undo/", {}, expect=200)
    assert [records(each).count() for each in SOUND] == [0, 0, 0, 0]


def test_the_review_tries_rules_and_unique_values_beside_the_records(root):
    publish(waiting({"Team": [{"name": "Secret"}], "Person": [{"team": 1}], "Bill": [{"due": "2031-01-01"}]}))
    cases = [
        ({"Team": [{"name": "Secret"}], "Person": [{"team": 1}]}, "same name as an existing record"),
        ({"Team": [{"name": "A"}, {"name": "B"}], "Person": [{"team": 1}]}, "of Team is broken by sample 2"),
        ({"Bill": [{"due": "2031-01-01"}]}, "same status, due as an existing record"),
        ({"Bill": [{"due": "2032-01-01"}] * 2}, "Samples 1 and 2 of Bill must differ in status, due"),
        ({"Bill": [{"status": "paid"}]}, "The rule dated"),
    ]
    for samples, words in cases:
        (message,) = errors(review(waiting(samples, live_yaml())))
        assert (words in message, "Secret" in message) == (True, False), message
    assert [records(each).count() for each in ("Team", "Person", "Bill")] == [1, 1, 1]

    publish(waiting({"Person": [{"team": "any"}]}, live_yaml()), author=root)
    assert values("Person", "team") == [1, 1]
    assert "Bill" not in str(errors(review(waiting({"Line": [{"bill": "any"}]}, live_yaml()))))


def test_samples_meet_the_records_that_the_same_publish_creates(database):
    publish(snapshot("entities: [{name: Firm, attributes: [{name: city, type: string}]}]"))
    records("Firm").create(city="Cork")
    text = live_yaml() + (
        "- {name: Site, fill: {from: Firm, with: {city: city}},"
        " attributes: [{name: city, type: string, unique: true}]}\n"
        "- {name: Visit, attributes: [{name: site, type: reference, to: Site}]}\n"
    )
    assert "same city" in errors(review(waiting({"Site": [{"city": "Cork"}]}, text)))[0]
    assert errors(review(waiting({"Visit": [{"site": "any"}]}, text))) == []


def test_a_sample_that_is_refused_takes_the_whole_publish_back(root):
    assert "Bill has none" in errors(review(waiting({"Line": [{"bill": "any"}]})))[0]
    with pytest.raises(ModelInvalidError, match="Sample 2 of Bill"):
        publish(waiting({"Bill": [{}, {"status": "paid"}]}), author=root)
    assert (current_state().version_id, SampleSet.objects.filter(change_set__isnull=False).count()) == (None, 0)


def test_a_manager_fills_their_new_entities_and_needs_a_grant_for_live_ones(make_user):
    manager = make_user("manager", manager=True)
    publish(waiting({"Bill": [{}]}), author=manager)
    with pytest.raises(PermissionDeniedError):
        publish(waiting({"Bill": [{}]}, live_yaml()), author=manager)
    assert records("Bill").count() == 1


def test_old_samples_are_swept_unless_a_working_copy_names_them(root):
    kept, swept = waiting({"Bill": [{}]}), waiting({"Bill": [{}]})
    WorkingCopy.objects.create(user=root, **dict(kept))
    SampleSet.objects.update(created_date=timezone.now() - timedelta(days=31))
    sample_sets.sweep()
    assert review(kept).samples.count == 1
    assert (review(swept).valid, "SAMPLES_GONE" in {each.code for each in review(swept).findings}) == (True, True)


@pytest.mark.slow
def test_the_agent_repairs_its_samples_and_later_ones_build_on_them(shop, chat, service, api, language_model):
    records("Customer").create(name="Harbour Cafe", email="taken@firm.example")
    language_model.say(
        with_samples_of(Customer=[{"name": "Mill", "email": "nope"}]),
        with_samples_of(Customer=[{"name": "Mill", "email": "taken@firm.example"}]),
        with_samples_of(Customer=[{"name": "Mill", "email": "mill@firm.example"}]),
        with_samples_of(add("Order", "due", "date"), Order=[{"customer": 1, "due": "2031-01-01"}, {"customer": "any"}]),
    )
    run, end = chat.finish("Add an example customer")
    assert (end["outcome"], "Add 1 sample record" in end["summary"]) == ("DRAFT_READY", True)
    assert all(words in language_model.prompt() for words in ("Sample 1 of Customer: email", "same email as an exist"))
    assert chat.history(run, "PlanProposed")[0].payload["plan"]["samples"][0]["rows"] == [["Mill", "mill@firm.example"]]

    draft = service.get_draft_model(**run).model_dump(mode="json")
    edited = api.json("POST", "model/operations/", draft | {"operations": [rename("Customer", "name", "firm")]})
    run, _ = chat.finish("And orders, with a due date", editor_snapshot=edited)
    assert '"firm": "Mill"' in language_model.prompt().partition("<waiting_samples>")[2]
    assert not any(words in json.dumps(language_model.requests) for words in ("Harbour", "taken@"))
    assert records("Customer").count() == 1

    draft = service.get_draft_model(**run).model_dump(mode="json")
    without = api.json("POST", "model/operations/", draft | {"operations": [], "samples": None})
    assert api.json("POST", "model/review/", without)["samples"] is None
    assert api.json("POST", "model/publish/", draft, expect=201)["samples"]["count"] == 3
    assert (values("Customer", "firm"), values("Order", "customer")) == (["Harbour Cafe", "Mill"], [2, 1])


@pytest.mark.slow
def test_commands_add_to_the_samples_that_wait(shop, chat, service, root):
    run, _ = chat.finish(
        'sample Customer with name = "Mill, Sons"\nsample order with customer = 1, status = on its way'
    )
    run, _ = chat.finish(
        "rename Customer to Client; sample Client with name = Quarry", editor_snapshot=service.get_draft_model(**run)
    )
    publish(service.get_draft_model(**run), author=root)
    assert (values("Client", "name"), values("Order", "customer")) == (["Mill, Sons", "Quarry"], [1])
