"""One table of cases, run through every way of writing a record with its checks."""

import csv
import io
from dataclasses import dataclass, field
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from dynmodel.errors import DynmodelError
from dynmodel.host import get_entity_class, save_record, writing
from dynmodel.records import Records, read_changes
from dynmodel.storage.files import uploads_folder
from tests.support.forms import Form
from tests.support.model import publish_yaml, records

MODEL = """
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
    permissions: {view: [Clerks]}
  - name: Shelf
    attributes: [{name: name, type: string}]
    permissions: {change: [Clerks]}
  - name: Item
    attributes:
      - {name: shelf, type: reference, to: Shelf, inline: true}
      - {name: name, type: string, length: 10, required: true, unique: true}
      - {name: note, type: string}
      - {name: price, type: decimal, min: 0}
      - {name: slug, type: string, default_formula: upper(name)}
      - {name: grade, type: integer, default_formula: "1 + 1", permissions: {change: [Bosses]}}
      - {name: tags, type: many, to: Tag, required: true}
      - {name: scan, type: file}
      - {name: code, type: string, unique: true}
    rules: [{name: cheap, check: price < 100 * count(tags)}]
    permissions: {add: [Clerks], change: [Clerks]}
"""
FIRST = {"shelf": 1, "name": "pen", "note": "blue", "price": "5.00", "tags": [1], "code": "first"}
NEW = {"shelf": 1, "name": "ink", "tags": [1]}


@dataclass(frozen=True)
class Case:
    name: str
    values: dict
    #: What the record holds afterwards. None if the write is refused.
    stored: dict | None
    updates: bool = False
    #: The paths that cannot even send it.
    not_by: set = field(default_factory=set)


NO_FILE = {"import", "list"}
NO_USER, NO_INPUT = {"host"}, {"form", "form shown again", "inline", "import"}
CASES = [
    Case("defaults are computed", NEW, {"slug": "INK", "grade": 2, "tags": [1], "note": None}),
    Case("blank text is null", NEW | {"note": "  "}, {"note": None}),
    Case("a decimal gets its places", NEW | {"price": "7.5"}, {"price": "7.50"}),
    Case("a rule sees the links", NEW | {"price": "150", "tags": [1, 2]}, {"price": "150.00", "tags": [1, 2]}),
    Case("a file is kept", NEW | {"scan": "scan.txt"}, {"name": "ink"}, not_by=NO_FILE),
    Case("a required text is blank", NEW | {"name": " "}, None),
    Case("a required many is empty", NEW | {"tags": []}, None),
    Case("a text is too long", NEW | {"name": "x" * 11}, None),
    Case("a number is out of bounds", NEW | {"price": "-1"}, None),
    Case("a unique value is taken", NEW | {"name": "pen"}, None),
    Case("a link leads nowhere", NEW | {"tags": [1, 9]}, None),
    Case("a rule refuses an upload", NEW | {"price": "150", "scan": "scan.txt"}, None, not_by=NO_FILE),
    Case("null passes no permission", NEW | {"grade": None}, None, not_by=NO_USER | NO_INPUT),
    Case("a value passes no permission", NEW | {"grade": 5}, None, not_by=NO_USER | NO_INPUT),
    Case("a value changes", {"price": "6"}, {"price": "6.00", "note": "blue", "tags": [1]}, updates=True),
    Case("a text is emptied", {"note": " "}, {"note": None}, updates=True),
    Case("links change", {"tags": [2]}, {"tags": [2]}, updates=True),
    Case("a change breaks a rule", {"price": "100"}, None, updates=True),
    Case("a file is replaced", {"scan": "scan.txt"}, {"note": "blue"}, updates=True, not_by=NO_FILE),
    Case("a change to a file is refused", {"price": "100", "scan": "scan.txt"}, None, True, NO_FILE),
    Case("the last link goes", {"tags": []}, None, updates=True),
]


def by_rest(user, client, key, values):
    if "scan" in values and key:
        body = encode_multipart(BOUNDARY, values)
        return client.patch(f"/api/v1/data/Item/{key}/", body, MULTIPART_CONTENT).status_code == 200
    if "scan" in values:
        return client.post("/api/v1/data/Item/", values).status_code == 201
    send = client.patch if key else client.post
    return send(f"/api/v1/data/Item/{f'{key}/' if key else ''}", values, "application/json").status_code < 300


def by_python(user, client, key, values):
    items = Records("Item", user=user)
    try:
        items.update(key, values) if key else items.create(values)
    except DynmodelError:
        return False
    return True


def by_list(user, client, key, values):
    send = client.patch if key else client.post
    return send("/api/v1/data/Item/", [values | {"id": key}], "application/json").status_code < 300


def by_upsert(user, client, key, values):
    """Each case is tried first as a dry run, which must say the same."""
    items, item = Records("Item", user=user), values | {"code": "first" if key else uuid4().hex}

    def is_saved(dry_run):
        try:
            return bool(items.upsert([item], key="code", dry_run=dry_run))
        except DynmodelError:
            return False

    foreseen = is_saved(dry_run=True)
    assert is_saved(dry_run=False) == foreseen
    return foreseen


def by_host(user, client, key, values):
    try:
        with writing(actor=user):
            model = get_entity_class("Item")
            item = model.objects.get(pk=key) if key else model()
            for name in values.keys() - {"tags"}:
                setattr(item, "shelf_id" if name == "shelf" else name, values[name])
            save_record(item, links={"tags": values["tags"]} if "tags" in values else {})
    except (ValidationError, DynmodelError):
        return False
    return True


def by_form(user, client, key, values):
    return Form(client, f"dyn/item/{f'{key}/change' if key else 'add'}/").send(**values).saved


def by_form_shown_again(user, client, key, values):
    """A first try fails for another reason, and the second sends only what the form has kept."""
    refused = Form(client, f"dyn/item/{f'{key}/change' if key else 'add'}/").send(**values | {"shelf": "x"})
    return refused.send(shelf=1, **{"tags": values["tags"]} if "tags" in values else {}).saved


def by_inline(user, client, key, values):
    form = Form(client, "dyn/shelf/1/change/")
    row = 0 if key else int(form.inputs[f"{form.inline}-INITIAL_FORMS"][0])
    return form.send({f"{row}-{name}": value for name, value in values.items() if name != "shelf"}).saved


def by_import(user, client, key, values):
    text, row = io.StringIO(), ({"id": key, "name": "pen"} if key else {}) | values
    csv.writer(text).writerows([row, [",".join(map(str, v)) if isinstance(v, list) else v for v in row.values()]])
    upload = SimpleUploadedFile("items.csv", text.getvalue().encode())
    page = client.post("/admin/dyn/item/import/", {"file": upload}, follow=True)
    form = {name: page.context["form"][name].value() or "" for name in page.context["form"].fields}
    return client.post(page.redirect_chain[0][0], form | {"key": "id" if key else "", "load": ""}).status_code == 302


PATHS = {
    "rest": (by_rest, "api"),
    "python": (by_python, "python"),
    "list": (by_list, "api"),
    "upsert": (by_upsert, "python"),
    "host": (by_host, "python"),
    "form": (by_form, "admin"),
    "form shown again": (by_form_shown_again, "admin"),
    "inline": (by_inline, "admin"),
    "import": (by_import, "import"),
}


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS)
def test_every_path_checks_stores_and_logs_alike(path, make_user, client):
    publish_yaml(MODEL)
    clerk, items, (write, source) = make_user("clerk", groups=["Clerks"]), Records("Item"), PATHS[path]
    Records("Tag").create([{"name": "red"}, {"name": "blue"}])
    Records("Shelf").create({"name": "top"})
    items.create(FIRST)
    client.force_login(clerk)

    for case in (case for case in CASES if path not in case.not_by):
        before, files = items.query().results, set(uploads_folder().glob("*/*"))
        last = read_changes(size=200).results[-1]["sequence"]
        upload = {"scan": SimpleUploadedFile(case.values["scan"], b"content")} if "scan" in case.values else {}

        is_saved = write(clerk, client, 1 if case.updates else None, case.values | upload)

        changes = read_changes(after=last).results
        assert is_saved == (case.stored is not None), case.name
        if not is_saved:
            assert (items.query().results, changes) == (before, ()), case.name
            assert set(uploads_folder().glob("*/*")) == files, case.name
            continue
        [change] = changes
        record = items.get(change["id"])
        assert {name: record[name] for name in case.stored} == case.stored, case.name
        expected = ("clerk", source, "update" if case.updates else "create")
        assert (change["actor"], change["source"], change["action"]) == expected, case.name
        was = before[0] if case.updates else {"id": record["id"]}
        differences = {name: value for name, value in record.items() if value != was.get(name)}
        assert change["after"] == differences | ({"scan": "scan.txt"} if upload else {}), case.name
        if upload:
            with items.open_file(record["id"], "scan") as content:
                assert content.read() == b"content"
        items.undo(change["change_set"])
        assert items.query().results == before, case.name


RULED = """
entities:
  - name: Shelf
    attributes: [{name: name, type: string}]
    locked: name = 'sealed'
    permissions: {change: [Clerks]}
  - name: Item
    attributes:
      - {name: shelf, type: reference, to: Shelf, inline: true}
      - {name: name, type: string}
      - {name: note, type: string}
      - {name: price, type: integer}
      - {name: weight, type: integer}
      - {name: code, type: string, unique: true}
      - {name: revision, type: integer, required: true, on_save: "coalesce(old(revision), 0) + 1"}
      - {name: editor, type: reference, to: auth.User, on_save: user()}
    locked: note = 'final'
    rules: [{name: only_up, check: price >= old(price)}, {name: light, check: weight < 10}]
    permissions: {add: [Clerks], change: [Clerks]}
"""
NO_SHELF = {"inline", "form shown again"}
#: Each starts from what those before it have left. The first item is too heavy already.
RULED_CASES = [
    Case("a new record has no old value", {"shelf": 1, "name": "ink", "price": 1}, {"revision": 1}),
    Case("on_save is not typed", {"shelf": 1, "name": "nib", "revision": 9}, {"revision": 1}),
    Case("a value may rise", {"price": 6}, {"price": 6, "revision": 2}, updates=True),
    Case("it may not fall", {"price": 5}, None, updates=True),
    Case("a broken rule guards what it reads", {"weight": 30}, None, updates=True),
    Case("and nothing else", {"note": "big", "revision": 9}, {"note": "big", "revision": 3}, updates=True),
    Case("a locked parent gets no child", {"shelf": 2, "name": "cap"}, None, not_by=NO_SHELF),
    Case("nor is one moved to it", {"shelf": 2}, None, updates=True, not_by=NO_SHELF),
    Case("the save that locks passes", {"note": "final"}, {"note": "final", "revision": 4}, updates=True),
]


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS)
def test_every_path_gives_old_values_works_out_on_save_and_keeps_to_locks(path, make_user, client):
    publish_yaml(RULED)
    clerk, items, (write, source) = make_user("clerk", groups=["Clerks"]), Records("Item"), PATHS[path]
    Records("Shelf").create([{"name": "top"}, {"name": "sealed"}])
    records("Item").create(shelf_id=1, name="pen", price=5, weight=20, code="first")
    client.force_login(clerk)

    for case in (case for case in RULED_CASES if path not in case.not_by):
        last = read_changes(size=200).results[-1]["sequence"]

        is_saved = write(clerk, client, 1 if case.updates else None, case.values)

        changes = read_changes(after=last).results
        assert (is_saved, len(changes)) == ((False, 0) if case.stored is None else (True, 1)), case.name
        for change in changes:
            assert change["after"].items() >= case.stored.items(), case.name
            assert items.get(change["id"]).items() >= (case.stored | {"editor": clerk.pk}).items(), case.name

    # A form shows the locked record with no input, so it has nothing to refuse.
    assert not write(clerk, client, 1, {"price": 7}) or source == "admin"
    assert items.get(1)["price"] == 6
