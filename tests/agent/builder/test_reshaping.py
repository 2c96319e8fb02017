"""The five reshapes as the manual has them, by command and by file, and what a language model learns of the values."""

import io
import json

import pytest
from django.core.management import call_command

from agent.builder.planners.commands import CommandPlanner
from agent.builder.planners.interface import PlannerError, PlanningRequest, RequestContext
from agent.evaluation import EvaluationClient
from dynmodel.publishing import publish
from dynmodel.records import Records
from dynmodel.records.lookups import distinct_texts
from dynmodel.review import review
from dynmodel.schema import Document, apply_operations, read_yaml, write_yaml
from dynmodel.schema.operations.enumerating import with_texts
from dynmodel.storage.state import current_state
from tests.dynmodel.records.test_chinook_queries import CHINOOK
from tests.support.agents import WAIT
from tests.support.language_model import Text, plan
from tests.support.model import change, go_back, links, publish_yaml, records, snapshot, values
from tests.test_docs import blocks

START, *STEPS = blocks("docs/reshaping.md", "yaml")
COMMANDS = blocks("docs/reshaping.md", "text")


class Rows:
    distinct_values = staticmethod(distinct_texts)


def reply(text, document):
    request = PlanningRequest(text=text, document=document, rows=Rows(), context=RequestContext())
    return CommandPlanner().reply(request, None)


def by_command(text):
    document = current_state().document
    return write_yaml(
        apply_operations(document, with_texts(document, reply(text, document).operations, distinct_texts))
    )


def by_file(text):
    entities = {each.name: each for each in (*current_state().document.entities, *read_yaml(text).document.entities)}
    return write_yaml(Document(entities=tuple(entities.values())))


def rows(entity, *names):
    return list(records(entity).order_by("id").values_list(*names))


def everything():
    names = current_state().classes
    return {name: Records(name).query().results for name in names}


@pytest.fixture
def music(database):
    publish_yaml(START)
    Records("Customer").create(
        [{"name": "Ann", "city": "Oslo", "country": "Norway"}, {"name": "Bo", "country": "Peru"}]
    )
    first = {"name": "One", "country": "NORWAY ", "composers": "Zqa, Zqb", "mood": "Zqcalm"}
    Records("Track").create([first, {"name": "Two", "composers": "zqb", "mood": "Zq Very Loud"}])
    Records("Playlist").create({"name": "Mix", "tracks": [1, 2]})


@pytest.mark.slow
@pytest.mark.parametrize(("translate", "steps"), [(by_command, COMMANDS[:5]), (by_file, STEPS)])
def test_the_examples_of_the_manual_move_the_values_and_one_restore_takes_all_back(music, translate, steps):
    before = everything()
    for step in steps:
        publish_yaml(translate(step), confirm=True)
    assert rows("Customer", "country__name", "city") == [("Norway", "Oslo"), ("Peru", None)]
    assert rows("Address", "customer", "street") == [(1, None)]
    assert (values("Track", "country"), links("Track", "composers")) == ([1, None], [[1, 2], [2]])
    assert rows("PlaylistEntry", "playlist", "track", "note") == [(1, 1, None), (1, 2, None)]
    publish_yaml(by_command(COMMANDS[5]))
    assert values("Track", "mood") == ["zqcalm", "zq_very_loud"]
    go_back(1)
    assert everything() == before


@pytest.mark.slow
def test_keys_that_python_reserves_survive_a_run_and_its_approval(music, chat, service, language_model):
    fill = {"from": "Customer", "with": {"city": "city"}}
    steps = [{"create": "Place", "with": {"city": "city"}}]
    operations = [
        {"action": "create_entity", "entity": "Place", "attributes": [{"name": "city", "type": "text"}], "fill": fill},
        {
            "action": "set_automation",
            "entity": "Customer",
            "automation": {"name": "placed", "trigger": "create", "do": steps},
        },
    ]
    language_model.say(plan(*operations, {"action": "remove_entity", "entity": "Nothing"}), plan(*operations))
    run = chat.propose("Keep places")
    assert '"from_"' not in language_model.prompt()
    service.approve_plan(**run)
    assert chat.end(run)["outcome"] == "DRAFT_READY"
    publish(service.get_draft_model(**run), confirm=True)
    Records("Customer").create({"city": "Lima"})
    assert values("Place", "city") == ["Oslo", None, "Lima"]


@pytest.mark.slow
def test_a_language_model_makes_an_enumeration_and_never_sees_its_values(music, chat, service, language_model):
    enumerate_moods = {"action": "make_enumeration", "entity": "Track", "attribute": "mood", "enumeration": "Mood"}
    guess = {"action": "set_rule", "entity": "Track", "rule": "quiet", "check": "mood != 'calm'"}
    language_model.say(plan(enumerate_moods, guess), plan(enumerate_moods))
    run, _ = chat.finish("Turn the mood into a fixed list")
    assert "'calm' is not a value of Mood." in language_model.prompt()
    draft = service.get_draft_model(**run)
    language_model.say(Text('{"requirements": ["A list"]}'), Text('{"met": "yes"}'))
    judge = EvaluationClient()
    assert judge.wait(judge.start("request-fidelity", run["run_id"]).id, max_wait=WAIT).passed
    language_model.say(plan({"action": "remove_entity", "entity": "Playlist"}))
    chat.finish("Rather drop the playlists")
    assert "Add enumeration Mood with (the values in the records)" in language_model.prompt()
    assert "zq" not in json.dumps(language_model.requests).lower()
    publish(draft)
    assert values("Track", "mood") == ["zqcalm", "zq_very_loud"]


def test_the_commands_pass_on_plain_grants_and_the_review_asks_before_moved_values_are_shown_to_more(music, make_user):
    make_user("sam", groups=["Sales"])
    limited = {"group": "Sales", "where": "city = 'Oslo'"}
    grants = {"view": [limited], "change": ["Office"]}
    change({"action": "set_permissions", "entity": "Customer", "permissions": grants}, confirm=True)
    document = current_state().document
    proposal = reply("move street, name from Customer to Card; turn Customer.country into Country", document)
    card, country = apply_operations(document, proposal.operations).entities[-2:]
    assert (card.permissions.groups(), card.permissions.add, country.permissions.view) == (
        {"Office"},
        *[("Office",)] * 2,
    )
    assert "give Sales access to Card" in proposal.summary

    def widened(text):
        findings = review(snapshot(by_command(text))).findings
        return [(each.entity, each.attribute) for each in findings if each.code == "ACCESS_WIDENS"]

    moving = "move name from Customer to Card; turn Customer.country into Country"
    assert widened(f"{moving}; allow Sales to view Card where customer.city = 'Oslo'") == []
    opened = widened(f"{moving}; allow Sales to view Card; allow Sales to view Country")
    assert opened == [("Card", "name"), ("Country", "name")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("move name from Customer to Track", "Track exists, and Customer has no reference"),
        ("turn Playlist.tracks and Track.mood into Entry", "turns into an entity of its own"),
        ("fill Track from Customer with mood", "ATTRIBUTE = FORMULA"),
    ],
)
def test_a_reshape_that_cannot_be_meant_is_refused(text, words):
    with pytest.raises(PlannerError, match=words):
        reply(text, read_yaml(START).with_uids(Document()).document)


@pytest.mark.slow
@pytest.mark.skipif(not CHINOOK.exists(), reason="set CHINOOK to the path of Chinook_Sqlite.sqlite")
def test_chinook_gets_composers_countries_and_addresses_as_records_and_each_is_restored(database):
    call_command("dynmodel_import", str(CHINOOK), "--yes", stdout=io.StringIO(), stderr=io.StringIO(), skip_checks=True)
    places = [("Customer", "country"), ("Employee", "country"), ("Invoice", "billing_country")]
    address = ("address", "city", "state", "country", "postal_code")

    def stored():
        return [values("Track", "composer"), rows("Customer", "id", *address), *(values(*each) for each in places)]

    def squeezed(name):
        return "".join(name.split()).casefold()

    composers, customers, *countries = before = stored()
    publish_yaml(by_command("turn Track.composer into many Composer"))
    names = dict(rows("Composer", "id", "name"))
    assert [{squeezed(names[key]) for key in keys} for keys in links("Track", "composer")] == [
        set(map(squeezed, (text or "").replace(";", ",").split(","))) - {""} for text in composers
    ]
    go_back(1)
    assert stored() == before

    publish_yaml(by_command(f"turn {', '.join(map('.'.join, places))} into Country"))
    assert [values(entity, f"{name}__name") for entity, name in places] == countries
    assert records("Country").count() == 24
    go_back(1)
    assert stored() == before

    publish_yaml(by_command(f"move {', '.join(address)} from Customer to Address"), confirm=True)
    assert rows("Address", "customer", *address) == customers
    go_back(1)
    assert stored() == before
