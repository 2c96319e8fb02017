import csv
import io
import json

import pytest
from asgiref.sync import async_to_sync
from django.core.management import CommandError, call_command
from django.test import AsyncClient

from tests.support.model import publish_yaml, records

EVERYTHING = """
enumerations: [{name: Size, values: [small, {name: large, label: Big}]}]
entities:
  - name: Thing
    permissions: {view: [Staff]}
    attributes:
      - {name: name, type: string}
      - {name: notes, type: text}
      - {name: count, type: integer}
      - {name: price, type: decimal, places: 3}
      - {name: ratio, type: float}
      - {name: sold, type: boolean, default: true}
      - {name: day, type: date}
      - {name: at, type: time}
      - {name: seen, type: datetime}
      - {name: token, type: uuid}
      - {name: extra, type: json}
      - {name: size, type: enum, enumeration: Size}
      - {name: twice, type: decimal, places: 3, formula: price * 2}
      - {name: secret, type: email, permissions: {view: []}}
"""
LINKS = """\
      - {name: parent, type: reference, to: Thing, on_delete: set_null}
      - {name: parts, type: many, to: Thing}
"""
THINGS = [
    {
        "name": "=HYPERLINK(A1)",
        "notes": ' two\r\nlines, "quoted" \x01 _x0041_ ',
        "count": 2**63 - 1,
        "price": "-1.234",
        "ratio": 0.1 + 0.2,
        "sold": False,
        "day": "1850-02-01",
        "at": "09:30:00.000001",
        "seen": "2024-03-05T00:00:00Z",
        "token": "12345678-1234-5678-1234-567812345678",
        "extra": {"a": [1, "é"]},
        "size": "large",
        "secret": "a@example.com",
    },
    {
        "name": "'=x",
        "notes": "<r>&</r>",
        "count": -5,
        "day": "2024-02-01",
        "at": "17:00:00",
        "sold": None,
        "extra": [5],
    },
    {"name": "NA", "notes": "007", "ratio": 1e-20, "seen": "2024-03-05T10:11:12.131415Z", "price": "10.000"},
]


def exported(api, query="", entity="Thing"):
    return api("GET", f"data/{entity}/export/?{query}", expect=200).getvalue()


def listed(api, entity="Thing"):
    return api.json("GET", f"data/{entity}/")["results"]


@pytest.fixture
def things(api):
    publish_yaml(EVERYTHING)
    api("POST", "data/Thing/", THINGS, 201)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "json"])
def test_export_followed_by_import_gives_the_same_records(api, run_import, save, kind):
    publish_yaml(EVERYTHING + LINKS)
    gone, *keys = (each["id"] for each in api.json("POST", "data/Thing/", [{}, *THINGS], 201))
    api("DELETE", f"data/Thing/{gone}/", expect=204)
    api("PATCH", f"data/Thing/{keys[0]}/", {"parent": keys[2], "parts": keys[1:]}, 200)
    before, path = listed(api), save(f"things.{kind}", exported(api, f"format={kind}"))
    assert "0 added, 0 updated, 3 unchanged" in run_import(path, "--into", "Thing", "--key", "id", "--yes")
    records("Thing").all().delete()
    run_import(path, "--into", "Thing", "--key", "id", "--yes")
    assert listed(api) == before


@pytest.mark.parametrize("kind", ["csv", "xlsx", "json"])
def test_an_export_makes_a_new_entity_with_the_same_values(api, things, run_import, save, kind):
    records("Thing").update(count=-5)
    run_import(save(f"copy.{kind}", exported(api, f"format={kind}")), "--yes")
    assert listed(api, "Copy") == [{**each, "source_id": each["id"]} for each in listed(api)]


def test_text_that_starts_like_a_formula_stays_text(api, things):
    api("POST", "data/Thing/", [{"name": f"{start}1"} for start in ("+", "-", "@", "\t", " =")], 201)
    rows = list(csv.DictReader(io.StringIO(exported(api).decode("utf-8-sig"), newline="")))
    assert [row["name"] for row in rows] == ["'=HYPERLINK(A1)", "''=x", "NA", "'+1", "'-1", "'@1", "'\t1", "' =1"]
    assert (rows[0]["price"], rows[1]["count"]) == ("-1.234", "-5")


def test_an_export_has_what_the_list_would_show_that_user(api, things, api_for, make_user):
    staff = api_for(make_user("staff", groups=["Staff"]))
    (record,) = json.loads(exported(staff, "format=json&size__exact=large"))
    assert (record, record["twice"], "secret" in record) == (listed(staff)[0], "-2.468", False)
    staff("GET", "data/Thing/export/?secret=a@example.com", expect=403)
    api_for(make_user("other"))("GET", "data/Thing/export/", expect=403)
    assert json.loads(exported(api, "format=json&name=nobody")) == []


def test_what_cannot_be_exported_is_refused_before_anything_is_sent(api, things):
    assert "csv, xlsx, json" in api.json("GET", "data/Thing/export/?format=pdf", expect=400)["message"]
    records("Thing").update(notes="x" * 40_000)
    assert "Thing.notes of record 1" in api.json("GET", "data/Thing/export/?format=xlsx", expect=413)["message"]


def test_under_asgi_an_export_is_sent_in_pieces(things, root):
    records("Thing").bulk_create(records("Thing").model() for _ in range(1000))
    client = AsyncClient()
    client.force_login(root)

    async def fetch():
        response = await client.get("/api/v1/data/Thing/export/?format=json")
        return [piece async for piece in response.streaming_content]

    pieces = async_to_sync(fetch)()
    assert (len(pieces), len(json.loads(b"".join(pieces)))) == (3, 1003)


def test_the_command_writes_the_same_bytes_as_the_route(api, things):
    output = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    call_command("dynmodel_export", "Thing", stdout=output)
    assert output.buffer.getvalue() == exported(api)
    with pytest.raises(CommandError, match="No entity named 'Nothing'"):
        call_command("dynmodel_export", "Nothing")
