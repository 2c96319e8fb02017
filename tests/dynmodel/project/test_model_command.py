import io
import json

import pytest
from django.core.management import CommandError, call_command

from dynmodel.models import ActiveModel, Version
from tests.support.model import (
    add,
    change,
    drop_entity_tables,
    live_yaml,
    publish_yaml,
    records,
    remove,
    rename,
    update,
    values,
)
from tests.support.shop import SHOP


@pytest.fixture
def model(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        try:
            call_command("dynmodel_model", *arguments, stdout=out, stderr=err)
        except CommandError as error:
            return error.returncode, f"{out.getvalue()}{err.getvalue()}{error}"
        assert err.getvalue().startswith("Database: ")
        return 0, out.getvalue()

    return run


def test_exports_are_promoted_to_another_installation_round_after_round(model, tmp_path):
    publish_yaml(SHOP)
    rounds = [
        [],
        [rename("Customer", "name", "full_name"), add("Customer", "first", "string", fill="before(full_name, ' ')")],
        [
            add("Customer", "last", "string", fill="after(full_name, ' ')", required=True),
            remove("Customer", "full_name"),
        ],
        [
            rename("Customer", "first", "given"),
            {"action": "rename_entity", "entity": "Customer", "new_name": "Client"},
            {"action": "remove_enum_value", "enumeration": "OrderStatus", "value": "paid", "merge_into": "shipped"},
        ],
        [add("Client", "full_name", "string", formula="given + ' ' + last"), update("Order", "total", type="text")],
    ]
    for number, operations in enumerate(rounds):
        change(*operations)
        (tmp_path / f"{number}.yaml").write_text(model("export")[1])
    ActiveModel.objects.all().delete()
    Version.objects.all().delete()
    drop_entity_tables()

    publish_yaml(SHOP)
    records("Order").create(customer=records("Customer").create(name="Ada Lovelace"), status="paid", total=5)
    assert model("publish", "3.yaml", "--confirm")[0] == 1
    assert "It differs:\n- Rename" in model("publish", "2.yaml", "--expect", "1.yaml")[1]
    for number in range(1, 5):
        arguments = "publish", f"{number}.yaml", "--expect", f"{number - 1}.yaml"
        assert model(*arguments)[0] == (3 if number == 2 else 0)
        assert number != 2 or model(*arguments, "--confirm")[0] == 0
        assert live_yaml() == (tmp_path / f"{number}.yaml").read_text()
    assert values("Client", "full_name") == ["Ada Lovelace"]
    assert list(records("Order").values_list("status", "total")) == [("shipped", "5.00")]


def test_review_restore_and_purge_tell_their_outcome_by_exit_code(model, tmp_path):
    publish_yaml(SHOP)
    records("Customer").create(name="\x1b[2JCafe")
    (tmp_path / "next.yaml").write_text(SHOP.replace("type: string, length: 40, required: true", "type: integer"))
    status, text = model("review", "next.yaml")
    assert (status, "confirm, line 7: Customer.name does not convert" in text, "\x1b" in text) == (3, True, False)
    assert model("publish", "next.yaml", "--confirm")[1].startswith("Published version 2")
    assert json.loads(model("review", "next.yaml", "--json")[1])["has_changes"] is False
    assert model("restore", "1")[0] == 0
    assert [line.split("\t")[-1] for line in model("versions")[1].splitlines()] == [
        "restores 1",
        "1 change",
        "3 changes",
    ]
    assert [model("restore", target)[0] for target in ("9", "x", str(Version.objects.get(number=2).id))] == [1, 1, 0]
    assert [model("purge")[0], model("purge", "--confirm")[0], model("purge")] == [3, 0, (0, "Nothing is retired.\n")]


def test_the_options_that_a_refusal_offers_accept_no_more_than_it_showed(model, tmp_path):
    def offered(*arguments):
        status, text = model(*arguments)
        assert status == 3
        return text.rpartition("instead: ")[2].split()

    text = "entities: [{name: Part, attributes: [{name: a, type: string}, {name: b, type: string}]}]"
    publish_yaml(text)
    records("Part").create(a="x", b="x")
    (tmp_path / "next.yaml").write_text(text.replace("string", "integer"))
    first = offered("review", "next.yaml")
    records("Part").create(a="y")

    second = offered("publish", "next.yaml", *first)

    assert ([each[-2:] for each in second[1::2]], values("Part", "a")) == (["=2", "=1"], ["x", "y"])
    assert model("publish", "next.yaml", *second)[0] == 0
    purging = offered("purge")
    assert model("purge", *purging[:2])[0] == 0
    assert offered("purge") == purging[2:]


@pytest.mark.slow
def test_the_real_command_works_on_an_empty_folder_in_any_locale(installation, tmp_path):
    (tmp_path / "model.yaml").write_text("entities: [{name: Zoë}]", encoding="utf-8")
    result = installation.run("model", "review", "model.yaml", PYTHONIOENCODING="ascii")
    assert (result.returncode, "'Zoë'" in result.stdout, result.stderr.startswith("Database: ")) == (1, True, True)


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        ("entities: [{name: A, label: Größe}]\r\n".encode("utf-8-sig"), 0, "Add entity A"),
        ("entities: [{name: A, label: Größe}]".encode("utf-16"), 0, "Add entity A"),
        ("entities:\n- {name: A, label: Größe}".encode("cp1252"), 1, "not UTF-8 text, from line 2"),
        ("entities: []".encode("utf-16-le"), 1, "not UTF-8"),
        (b"\n", 1, "is empty"),
        (b"entities: [{nme: A}]", 1, "error, line 1"),
        (b"#" * 5_000_001, 1, "the limit is 5,000,000"),
        (None, 1, "No such file"),
    ],
    ids=range(8),
)
def test_a_file_is_read_or_refused_with_the_cause(model, tmp_path, content, status, words):
    if content is not None:
        (tmp_path / "model.yaml").write_bytes(content)
    result = model("review", "model.yaml")
    assert (result[0], words in result[1]) == (status, True)
