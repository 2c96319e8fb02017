"""Describing the model, trying operations and proposing a draft."""

import json
import re
from uuid import uuid4

import pytest

from agent.builder.models import BuilderRun
from agent.service import DynamicModelAgentService
from dynmodel.records import Records
from dynmodel.schema.formulas.calls import FUNCTION_NAMES
from dynmodel.storage.state import current_state
from history.models import Conversation, Message
from tests.support.assistants import Assistant
from tests.support.model import publish_yaml
from tests.support.threads import race

DUE = {"action": "add_attribute", "entity": "Order", "attribute": {"name": "due", "type": "date"}}
PLAN = {"title": "Due dates", "summary": "Orders get one.", "operations": [DUE]}


def test_the_guides_teach_the_formulas_and_their_example_works(root):
    assistant = Assistant(root)
    assert assistant("describe_model") == {
        "version": 0,
        "entities": [],
        "enumerations": [],
        "note": "Nothing is published yet.",
    }
    records, modelling = (assistant("describe_model", topic=each)["guide"] for each in ("records", "modelling"))
    assert [name for name in FUNCTION_NAMES if not re.search(rf"`{name}\b", records)] == []
    assert ("# Permissions" in modelling, "<request>" in modelling, "four replies" in modelling) == (True, False, False)
    tried = assistant("try_operations", operations=json.loads(re.search(r"(?ms)^\[\{.*?\}\]$", modelling)[0]))
    assert tried["valid"]
    assert any("Task" in change["message"] for change in tried["changes"])
    assert current_state().number == 0


def test_findings_count_the_records_and_quote_none(shop, make_user):
    Records("Customer").create([{"name": "Secret"}, {"name": "Private"}])
    assistant = Assistant(make_user("manager", manager=True))
    retype = {"action": "update_attribute", "entity": "Customer", "attribute": "name", "changes": {"type": "integer"}}
    tried = assistant("try_operations", operations=[retype])
    assert (tried["valid"], tried["findings"][0]["rows"]) == (False, 2)
    assert "Secret" not in str(tried)
    assert "Did you mean 'Order'?" in assistant.refusal("try_operations", operations=[DUE | {"entity": "Ordr"}])
    assert "'add_attribute'" in assistant.refusal("try_operations", operations=[{"action": "publish"}])
    broken = DUE | {"attribute": {"name": "twice", "type": "decimal", "formula": "totl * 2"}}
    assert "Did you mean 'total'?" in assistant.refusal("propose_draft", **PLAN | {"operations": [broken]})
    same = retype | {"changes": {"length": 40}}
    assert "already like that" in assistant.refusal("propose_draft", **PLAN | {"operations": [same]})
    assert assistant.refusal("propose_draft", **PLAN, conversation_id=str(uuid4())).startswith("NOT_FOUND")
    assert not Conversation.objects.exists()


def test_a_proposal_makes_one_draft_however_often_it_is_sent(shop, root, worker, language_model):
    first, second = Assistant(root), Assistant(root)
    proposed, raced = race(lambda: first("propose_draft", **PLAN), lambda: second("propose_draft", **PLAN))
    assert proposed == raced == first("propose_draft", **PLAN | {"summary": "In other words."})
    conversation = {"conversation_id": proposed["conversation_id"]}
    assert proposed["url"] == f"http://testserver/admin/builder/?proposal={proposed['conversation_id']}"
    assert (proposed["status"], Message.objects.count(), language_model.requests) == ("DRAFT_READY", 2, [])
    service = DynamicModelAgentService(root)
    assert "name: due" in service.get_draft_model(**conversation, run_id=proposed["run_id"]).candidate_yaml
    assert "due" not in current_state().classes["Order"].fields

    renamed = PLAN | {"operations": [DUE | {"attribute": {"name": "deadline", "type": "date"}}]} | conversation
    revised = first("propose_draft", **renamed)
    assert (revised["url"], first("propose_draft", **renamed)) == (proposed["url"], revised)
    assert str(service.get_conversation_state(**conversation).draft_run_id) == revised["run_id"]
    assert Conversation.objects.count() == 1


def test_with_no_worker_a_proposal_waits_and_a_cancelled_one_can_be_sent_again(root, monkeypatch):
    monkeypatch.setattr("agent.mcp.tools.modelling.MAX_WAIT_SECONDS", 0)
    assistant, plan = Assistant(root), PLAN | {"operations": [{"action": "create_entity", "entity": "Note"}]}
    queued = assistant("propose_draft", **plan)
    assert (queued["status"], assistant("propose_draft", **plan)) == ("QUEUED", queued)
    DynamicModelAgentService(root).cancel_run(conversation_id=queued["conversation_id"], run_id=queued["run_id"])
    assert assistant("propose_draft", **plan)["url"] == queued["url"]
    assert BuilderRun.objects.count() == 2
    monkeypatch.setattr("agent.builder.proposals.MAX_PROPOSAL_BYTES", 10)
    assert "too much for one draft" in assistant.refusal("propose_draft", **plan)


@pytest.mark.production
def test_a_large_model_is_described_in_parts(root):
    def attributes(count):
        return [{"name": f"text_{n}", "type": "text", "description": "Long. " * 30} for n in range(count)]

    entities = [{"name": f"Thing{n}", "label": f"Kind {n} " * 8, "attributes": attributes(2)} for n in range(499)]
    state = {"name": "state", "type": "enum", "enumeration": "State"}
    entities.append({"name": "Wide", "description": "x" * 100_000, "attributes": [*attributes(499), state]})
    values = [f"value_with_a_rather_long_name_{n}" for n in range(1000)]
    publish_yaml(json.dumps({"entities": entities, "enumerations": [{"name": "State", "values": values}]}))
    assistant = Assistant(root)

    def everything(key, **arguments):
        pages = [assistant("describe_model", **arguments)]
        while "next" in pages[-1]:
            pages.append(assistant("describe_model", **arguments, **pages[-1]["next"]))
        assert len(pages) > 1
        return [each for page in pages for each in page[key]]

    assert [each["name"] for each in everything("entities")] == [each["name"] for each in entities]
    assert "`names`" in assistant("describe_model")["cut"]
    assert sum(len(each["attributes"]) for each in everything("entities", names=["Wide"])) == 500
    assert [value["name"] for each in everything("enumerations", names=["Wide"]) for value in each["values"]] == values
    [found] = assistant("describe_model", search="thing498")["entities"]
    assert (found["name"], len(found["attributes"])) == ("Thing498", 2)
    assert "The last page is 2" in assistant.refusal("describe_model", page=3)
    assert len(assistant.tools()) == 11
