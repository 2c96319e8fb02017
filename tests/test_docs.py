"""The manual's examples work, and it leaves out nothing that a user can type."""

import re
from pathlib import Path
from typing import get_args

from django.core.management import get_commands

from agent.builder.planners.commands.syntax import FORMS
from agent.service import DynamicModelAgentService
from dynmodel.conf import Settings
from dynmodel.http.errors import STATUS_BY_CODE
from dynmodel.schema import Attribute, Document, Entity, Operation, apply_operations, validate
from dynmodel.schema.attribute_types import TYPES
from dynmodel.schema.formulas.calls import FUNCTION_NAMES
from dynmodel.schema.formulas.syntax import parse
from dynmodel.signals import model_published
from tests.agent.builder.test_command_planner import reply
from tests.support.model import publish_yaml

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def block(name, language):
    return re.search(f"```{language}\n(.*?)\n```", page(name), re.DOTALL)[1]


def missing_from(name, words):
    return [word for word in words if f"`{word}" not in page(name)]


def test_the_example_model_publishes(database):
    assert publish_yaml(block("docs/model.md", "yaml")).changed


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
    commands = [name.replace("_", " ", 1) for name in get_commands() if name.startswith("dynmodel_")]
    variables = [
        (field.validation_alias or f"dynmodel_{name}").upper() for name, field in Settings.model_fields.items()
    ]
    assert missing_from("docs/commands.md", commands + variables) == []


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
