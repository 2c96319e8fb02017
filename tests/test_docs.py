"""The manual's examples work, and it leaves out nothing that a user can type."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from django.core.management import get_commands

from agent.builder.planners.commands.syntax import FORMS
from agent.builder.trials.cases import read_cases
from agent.evaluation import EffectBuilder, EvaluationClient
from agent.graph import AgentClient, AgentNode, DocumentStore, KeyValueStore, NodeError, PathStore, Topology, get_store
from agent.service import DynamicModelAgentService
from dynmodel.conf import Settings
from dynmodel.http.errors import STATUS_BY_CODE
from dynmodel.schema import Attribute, Document, Entity, Operation, apply_operations, validate
from dynmodel.schema.formulas.calls import FUNCTION_NAMES
from dynmodel.schema.formulas.syntax import parse
from dynmodel.schema.types import TYPES
from dynmodel.signals import model_published, record_changed
from dynmodel.transfer.backup.manifest import ColumnType, Manifest, TableEntry
from tests.agent.builder.test_command_planner import reply
from tests.support.agents import answer, ended
from tests.support.language_model import Call
from tests.support.model import publish_yaml

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)\n```", page(name), re.DOTALL)


def block(name, language):
    return blocks(name, language)[0]


def public(kind):
    return [name for name in vars(kind) if not name.startswith("_")]


def missing_from(name, words):
    return [word for word in words if f"`{word}" not in page(name)]


@pytest.mark.parametrize("name", ["docs/model.md", "docs/permissions.md", "docs/reports.md"])
def test_the_example_model_publishes(database, name):
    assert publish_yaml(block(name, "yaml")).changed


def test_the_example_of_rules_publishes(database):
    assert publish_yaml(block("docs/rules.md", "yaml")).changed


def test_the_example_of_automations_publishes(database):
    assert publish_yaml(block("docs/automations.md", "yaml"), confirm=True).changed


def test_the_example_of_history_runs(shop, root, capsys):
    example = {}
    exec(block("docs/history.md", "python"), example)
    totals = example["raise_and_regret"](root)
    record_changed.disconnect(example["announce"])
    assert totals == ["100.00", "150.00", "100.00"]
    assert capsys.readouterr().out.splitlines() == ["create Order 1", "update Order 1", "update Order 1"]


def test_the_examples_of_queries_give_what_they_show(shop, root, api):
    api("POST", "data/Customer/", {"name": "Ann"}, 201)
    orders = [("100", "paid"), ("50", "paid"), ("20.5", "new")]
    api("POST", "data/Order/", [{"customer": 1, "total": total, "status": status} for total, status in orders], 201)
    refusal, summary = map(json.loads, blocks("docs/querying.md", "json"))
    assert api.json("GET", "data/Order/?where=totl > 100", expect=400) == refusal
    assert api.json("GET", "data/Order/summary/?by=status&value=count()&value=sum(total)&ordering=-1") == summary
    exec(block("docs/querying.md", "python"), example := {})
    assert example["report"](root) == ("Ann", tuple(summary["results"]))
    assert all(map(parse, block("docs/querying.md", "text").splitlines()))


def test_the_example_for_host_projects_runs(make_user, capsys):
    example = {}
    exec(block("docs/host.md", "python"), example)
    publish_yaml(block("docs/host.md", "yaml"))
    model_published.disconnect(example["announce"])
    assert example["add_note"](make_user("writer", email="writer@example.com")) == "writer@example.com"
    assert capsys.readouterr().out == "Version 1 is live\n"


def test_the_example_formulas_parse_and_every_function_is_documented():
    assert all(map(parse, block("docs/formulas.md", "text").splitlines()))
    assert missing_from("docs/formulas.md", FUNCTION_NAMES) == []


def test_the_example_commands_are_understood():
    document = apply_operations(Document(), reply(block("README.md", "text"), Document()).operations)
    assert ([entity.name for entity in document.entities], validate(document)) == (["Customer", "Order"], [])
    assert tuple(block("docs/planners.md", "text").splitlines()) == FORMS


def test_every_command_and_setting_is_documented():
    commands = [name.replace("_", " ", 1).replace("_", "-") for name in get_commands() if name.startswith("dynmodel_")]
    variables = [
        (field.validation_alias or f"dynmodel_{name}").upper() for name, field in Settings.model_fields.items()
    ]
    assert missing_from("docs/commands.md", commands + variables) == []


def test_the_backup_format_is_documented():
    words = [*Manifest.model_fields, *TableEntry.model_fields, *get_args(ColumnType)]
    assert missing_from("docs/backups.md", words) == []


def test_every_key_type_operation_method_and_error_is_documented():
    assert missing_from("docs/model.md", [*TYPES, *Entity.model_fields, *Attribute.model_fields]) == []
    actions = [each.model_fields["action"].default for each in get_args(get_args(Operation)[0])]
    methods = [name for name in vars(DynamicModelAgentService) if not name.startswith("_")]
    assert missing_from("docs/api.md", [*actions, *methods, *STATUS_BY_CODE]) == []


def test_every_method_of_the_service_has_its_behaviours_listed_with_tests_that_exist():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)` \|", page("tests/agent/BEHAVIOURS.md"))
    assert [name for name in named if f"def {name}(" not in source] == []
    methods = [name for name in vars(DynamicModelAgentService) if not name.startswith("_")]
    assert missing_from("tests/agent/BEHAVIOURS.md", methods) == []


@pytest.fixture
def claims(lab, make_user, worker, scripted_model, monkeypatch):
    make_user("admin", email="admin@example.com")
    for name, value in {
        "EXPENSES_MODEL": "openai-chat:m",
        "OPENAI_BASE_URL": f"{scripted_model.url}/v1",
        "OPENAI_API_KEY": "x",
    }.items():
        monkeypatch.setenv(name, value)
    scripted_model.say(*[Call("final_result", {"response": "travel"})] * 2)
    exec(block("docs/writing-an-agent.md", "python"), {"__name__": "expenses"})
    return AgentClient("claim")


def test_the_example_agent_uses_every_method_and_runs(claims, mailoutbox, capsys):
    agent, usage = blocks("docs/writing-an-agent.md", "python")
    exec(usage, {})
    assert capsys.readouterr().out.endswith("{'cents': 62400, 'so_far': 62400}\n")
    assert [mail.body for mail in mailoutbox] == ["We will pay you 624.00."]
    on_records = block("docs/writing-an-agent.md", "py")
    unused = [name for name in public(AgentNode) if f"node.{name}" not in agent + on_records]
    assert unused == []


def claim(client, *answers, employee="admin"):
    run_id = client.start([{"text": "Flight", "cents": 61_000}], metadata={"employee": employee})
    for text in answers:
        answer(client, run_id, text)
    return ended(client, run_id)


def test_the_example_agent_asks_until_it_understands_and_books_only_what_is_approved(claims, mailoutbox):
    assert claim(claims, "No").result == {"cents": 0, "so_far": 0}
    assert claim(claims, "Hm", "Maybe", " Yes. ").result == {"cents": 61_000, "so_far": 61_000}
    assert [mail.body for mail in mailoutbox] == ["We will not pay this claim.", "We will pay you 610.00."]


def test_the_example_agent_books_a_claim_exactly_if_its_run_succeeds(claims, monkeypatch):
    faults = [ConnectionRefusedError(), NodeError("Broken.")]

    def fail(*args):
        raise faults.pop()

    monkeypatch.setattr("django.contrib.auth.models.User.email_user", fail)
    assert claim(claims, employee="nobody").error_code == "UNKNOWN_EMPLOYEE"
    assert (claim(claims, "yes").status, get_store("$$paid").get("admin")) == ("FAILED", None)
    assert (claim(claims, "yes").status, get_store("$$paid").get("admin")) == ("SUCCEEDED", 61_000)


def test_the_example_evaluator_and_cases_work(lab):
    exec("\n".join(blocks("docs/evaluators.md", "python")), {"__name__": "expenses"})
    assert [case.id for case, _ in read_cases(block("docs/choosing-a-model.md", "yaml"))] == ["phone"]


def test_every_method_of_the_runtime_is_documented():
    methods = [
        name
        for each in (Topology, AgentNode, AgentClient, DocumentStore, KeyValueStore, PathStore)
        for name in public(each)
    ]
    assert missing_from("docs/agents.md", methods) == []
    assert missing_from("docs/evaluators.md", [*public(EffectBuilder), *public(EvaluationClient)]) == []


def test_the_example_of_a_fork_finishes_a_failed_run(lab, worker):
    divisors, example = [0, 1], {}
    client = lab.agent(lambda node: node.result([node.get_human_input("Well?"), 1 // divisors.pop(0)]), "divide")
    run_id = client.start()
    answer(client, run_id, "yes")
    ended(client, run_id)
    exec(block("docs/forks.md", "python"), example)
    assert example["finish"]("divide", run_id) == ["yes", 1]
