"""Each guess is shown, and can be overruled over HTTP, in the command and on an entity's import screen."""

import json
from decimal import Decimal

import pytest
from django.core.management import CommandError

from dynmodel.transfer.proposing import propose
from tests.dynmodel.transfer.files import upload, workbook
from tests.dynmodel.transfer.test_import_routes import apply, send, snapshot
from tests.support.model import entity_tables, publish_yaml, values

SECTIONS = "section;due;qty\n1.1;17/03/2031;5\n1.10;18/03/2031;tbc\n"
LOSING = "CREATE TABLE book (id int); CREATE TABLE loan OF loan_type;"


def columns(answer):
    return {each["header"]: each for each in answer["sources"][0]["columns"]}


def examples(column):
    return [(each["cell"], each["becomes"], bool(each["problem"])) for each in column["examples"]]


def test_an_offered_type_is_accepted_and_the_cells_are_shown_beside_what_they_become(api):
    answer = send(api, name="a.csv", content=SECTIONS, types=json.dumps({"qty": "integer"}))
    (source,), found = answer["sources"], columns(answer)
    assert source["layout"] == {"encoding": "utf-8", "delimiter": ";", "header_row": 1, "last_row": None}
    assert (found["section"]["type"], found["section"]["offered_type"]) == ("string", "decimal")
    assert examples(found["due"])[0] == ("17/03/2031", "17 March 2031", False)
    assert examples(found["qty"]) == [("5", "5", False), ("tbc", None, True)]
    own = {source["name"]: {"types": {"#1": "decimal", "due": "string", "qty": "enum"}}}
    again = api.json("POST", f"imports/{answer['id']}/propose/", {"sources": own})
    assert [each["type"] for each in columns(again).values()] == ["decimal", "string", "enum"]
    apply(api, again, snapshot(again))
    assert (values("A", "section"), values("A", "due")[0]) == ([Decimal("1.1")] * 2, "17/03/2031")


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"delimiter": "ab"}, "delimiter"),
        ({"header_row": 9}, "header_row"),
        ({"types": '{"qty": "file"}'}, "types"),
        ({"types": '{"none": "text"}'}, "types"),
        ({"sources": "{"}, "sources"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(api, given, field):
    [name] = send(api, 400, name="a.csv", content=SECTIONS, **given)["fields"]
    assert name.startswith(field)


def test_a_chosen_type_asks_what_its_cells_leave_open_and_replaces_a_link(api):
    files = [upload("towns.csv", "id\n1\n2"), upload("shops.csv", "town_id,due\n1,01/02/2031\n2,soon")]
    types = json.dumps({"town_id": "integer", "due": "date"})
    answer = api.client.post("/api/v1/imports/", {"files": files, "types": types}).json()
    assert [each["type"] for each in answer["sources"][1]["columns"]] == ["integer", "date"]
    assert [each["column"] for each in answer["questions"]] == ["due"]


def test_the_command_shows_its_guesses_and_takes_corrections(run_import, save):
    path = save("a.csv", "size:10\n007:12\n008:14\nend:0\n")
    assert "read as with --encoding utf-8 --delimiter none --header-row 1" in run_import(path)
    given = "--delimiter", ":", "--header-row", "1", "--last-row", "3", "--type", "size=integer", "--yes"
    assert "'007' becomes '7'" in run_import(path, *given)
    assert values("A", "size") == [7, 8]


def test_a_chosen_enum_may_have_as_many_values_as_any_other(run_import, save):
    def towns(count):
        return save("a.csv", "\n".join(["town", *(f"town_{at}" for at in range(count))]))

    with pytest.raises(CommandError, match="1 to 1,000 different values"):
        run_import(towns(1001), "--type", "town=enum")
    run_import(towns(50), "--type", "town=enum", "--yes")
    assert len(set(values("A", "town"))) == 50


def test_the_command_says_what_to_do_when_another_publish_overtakes_it(run_import, save, monkeypatch):
    def overtaken(*arguments, **options):
        proposal = propose(*arguments, **options)
        publish_yaml("entities: [{name: Tree, attributes: [{name: name, type: string}]}]")
        return proposal

    monkeypatch.setattr("dynmodel.management.commands.dynmodel_import.propose", overtaken)
    with pytest.raises(CommandError, match=r"nothing was imported\. Run it again"):
        run_import(save("a.csv", "name\nElm"), "--yes")


def test_a_table_that_is_left_out_needs_confirming(api, run_import, save):
    with pytest.raises(CommandError, match=r"(?s)was refused.*loan OF loan_type.*--confirm"):
        run_import(save("a.sql", LOSING), "--yes")
    answer = send(api, name="a.sql", content=LOSING)
    assert (apply(api, answer, snapshot(answer), 409)["code"], entity_tables()) == ("CONFIRMATION_REQUIRED", [])
    apply(api, answer, snapshot(answer), confirm=[answer["findings"][0]["id"]])
    assert "Published version 2" in run_import(save("a.sql", LOSING), "--yes", "--confirm")


def test_rows_for_an_existing_entity_take_the_same_corrections(api, run_import, save, root, client):
    publish_yaml("entities: [{name: Tree, attributes: [{name: name, type: string}]}]")
    form = {"file": upload("a.csv", "Elm:1"), "header_row": 0, "delimiter": ":", "columns": '{"Column 1": "name"}'}
    assert api.client.post("/api/v1/data/Tree/import/", form).json()["added"] == 1
    path = save("a.xlsx", workbook(Short=[["name"]], Trees=[["list"], ["name"], ["Ash"]]))
    run_import(path, "--into", "Tree", "--sheet", "Trees", "--header-row", "2", "--yes")
    client.force_login(root)
    form = {"file": upload("a.csv", "list\nname\nOak\nend"), "header_row": 2, "last_row": 3}
    address = client.post("/admin/dyn/tree/import/", form).url
    client.post(address, {"column_0": "name.id", "load": "1"})
    assert values("Tree", "name") == ["Elm", "Ash", "Oak"]
    # The page may ask once more after the upload is gone.
    assert client.get(f"{address.removesuffix('0/')}progress/").json() == {"progress": None}
