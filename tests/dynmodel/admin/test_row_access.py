import re

import pytest
from django.contrib.admin.models import LogEntry
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.records import Records
from tests.support.forms import Form
from tests.support.model import change, links, publish_yaml, records, values

FIRM = """
entities:
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: owner, type: reference, to: auth.User, default_formula: "user()"}
      - {name: helpers, type: many, to: auth.User}
      - {name: scan, type: file}
    views: {list: {columns: [name, owner, helpers], filters: [owner]}}
    permissions:
      view: [Readers, {group: Sales, where: "count(helpers where id = user()) > 0"}]
      add: [{group: Sales, where: "owner = user()"}]
      change: [{group: Sales, where: "owner = user()"}]
      delete: [{group: Sales, where: "owner = user()"}]
  - name: Fair
    attributes:
      - {name: name, type: string}
      - {name: host, type: reference, to: Customer, required: true, reverse: hosted}
      - {name: guests, type: many, to: Customer, required: true}
    views: {list: {columns: [name, host, guests], filters: [host, guests]}}
    permissions: {view: [Sales], change: [{group: Sales, where: "name != 'Closed'"}]}
  - name: Stand
    attributes:
      - {name: fair, type: reference, to: Fair, inline: true, required: true, on_delete: cascade}
      - {name: name, type: string}
      - {name: customer, type: reference, to: Customer}
      - {name: size, type: integer}
    permissions:
      view: [{group: Sales, where: "size < 100"}]
      add: [{group: Sales, where: "size < 10"}]
      change: [{group: Sales, where: "size < 10"}]
      delete: [{group: Sales, where: "size < 10"}]
  - name: Quota
    extends: auth.User
    attributes: [{name: note, type: string}]
    permissions: {change: [{group: Sales, where: "note != 'Secret quota'"}]}
"""


@pytest.fixture
def ann(make_user, client):
    """Signed in. She owns Mine and helps with Shared, and all that is hidden from her is called Secret."""
    publish_yaml(FIRM)
    ann = make_user("ann", groups=["Sales"], first_name="Ann", last_name="Lee")
    bo = make_user("bo", groups=["Sales"], first_name="Bo", last_name="Berg", email="private@example.com")
    Records("Customer", ann).create({"name": "Mine"})
    Records("Customer", bo).create([{"name": "Secret"}, {"name": "Shared", "helpers": [ann.pk]}])
    Records("Fair").create([{"name": name, "host": 2, "guests": [1, 2]} for name in ("Spring", "Closed")])
    stands = (("Small", 1), ("Large", 50), ("Secret stand", 500))
    Records("Stand").create(
        [{"fair": fair, "name": name, "size": size, "customer": 2} for fair in (1, 2) for name, size in stands]
    )
    client.force_login(ann)
    return ann


def page(client, path):
    response = client.get(f"/admin/{path}", follow=True)
    assert response.status_code == 200, path
    return response.getvalue().decode()


def choices(client, entity, field, term=""):
    query = {"app_label": "dyn", "model_name": records(entity).model._meta.model_name, "field_name": field}
    response = client.get("/admin/autocomplete/", {**query, "term": term})
    return (
        [each["text"] for each in response.json()["results"]] if response.status_code == 200 else response.status_code
    )


@pytest.mark.slow
def test_no_screen_names_a_hidden_record_or_leads_to_it(ann, client):
    assert Form(client, "dyn/customer/add/").send(name="Added").saved
    assert 'href="/admin/dyn/customer/4/' in page(client, "")
    Records("Customer").update(4, {"name": "Secret later", "owner": None})
    LogEntry.objects.update(object_repr="Secret, as an earlier release noted it")
    Records("Stand").delete(6)
    paths = [
        "",
        "dyn/_trash/",
        "dyn/_changes/",
        "dyn/customer/?_facets=1",
        "dyn/customer/export/csv/",
        "dyn/fair/?_facets=1&o=2",
        "dyn/stand/",
    ]
    paths += [f"dyn/customer/2/{view}/" for view in ("change", "history", "delete")]
    paths += [f"dyn/{record}/{view}/" for record in ("fair/1", "fair/2", "stand/2") for view in ("change", "history")]
    for path in [*paths, "dyn/customer/1/delete/", "dyn/fair/export/json/"]:
        text = page(client, path)
        assert "Secret" not in text, path
        assert not re.search(r'href="/admin/dyn/customer/[24]/', text), path
    assert choices(client, "Fair", "host") == ["Mine", "Shared"]
    assert "2 customers" in page(client, "dyn/customer/")
    assert re.findall(
        r'class="field-(?:host|guests)[^>]*>(?:<a [^>]*>)?([^<]*)', page(client, "dyn/fair/?q=spring")
    ) == [
        "Customer 2",
        "Mine",
    ]
    found = [client.get(f"/admin/dyn/fair/?guests__exact={key}").context["cl"].result_count for key in (1, 2)]
    assert found == [2, 0]


def test_a_file_of_a_hidden_record_is_not_served(ann, client):
    for record in records("Customer").filter(pk__lte=2):
        record.scan.save("scan.txt", ContentFile(b"scan"))
    answers = [client.get(record.scan.url) for record in records("Customer").filter(pk__lte=2).order_by("pk")]
    assert (answers[0].getvalue(), answers[1].status_code) == (b"scan", 404)


def test_more_rows_take_no_more_queries(ann, client):
    def count():
        with CaptureQueriesContext(connection) as queries:
            for path in ("dyn/fair/?_facets=1", "dyn/customer/"):
                page(client, path)
            choices(client, "Fair", "host")
        return len(queries)

    Records("Fair").update(1, {"host": 1})
    count()
    before = count()
    for each in Records("Customer", ann).create([{"name": f"New {n}", "helpers": [ann.pk]} for n in range(4)]):
        Records("Fair").create({"name": "More", "host": each["id"], "guests": [each["id"], 2]})
    assert count() == before


@pytest.mark.slow
def test_a_form_leaves_hidden_links_and_children_alone(ann, client):
    Records("Stand").create([{"fair": 1, "size": 500}] * 100)
    form = Form(client, "dyn/fair/1/change/")
    assert (form.inputs["host"], form.inputs["guests"]) == (["2"], ["1"])
    assert (form.inputs[f"{form.inline}-INITIAL_FORMS"], ",2" in form.inputs["_shown"][0]) == (["2"], False)
    assert form.send(name="Summer", guests=[], inline={"0-name": "Tiny"}).saved
    assert (values("Fair", "host"), links("Fair", "guests")) == ([2, 2], [[2], [1, 2]])
    assert (values("Stand", "name")[:3], set(values("Stand", "customer")[:3])) == (
        ["Tiny", "Large", "Secret stand"],
        {2},
    )
    assert not Form(client, "dyn/fair/1/change/").send(inline={"2-size": 1, "2-customer": 2}).saved


def test_a_record_that_may_only_be_seen_has_no_inputs_and_no_delete(ann, client):
    own, shared, closed = (Form(client, f"dyn/{path}/change/") for path in ("customer/1", "customer/3", "fair/2"))
    assert [("name" in each.inputs, "/delete/" in each.text) for each in (own, shared)] == [
        (True, True),
        (False, False),
    ]
    assert (f"{closed.inline}-0-name" in closed.inputs, closed.text.count("Customer 2")) == (False, 3)
    assert closed.inputs[f"{closed.inline}-TOTAL_FORMS"] == ["2"]
    assert client.post("/admin/dyn/customer/3/delete/", {"post": "yes"}).status_code == 403
    assert client.post("/admin/dyn/customer/3/change/", {"name": "Taken"}).status_code == 403
    fair = Form(client, "dyn/fair/1/change/")
    for name in ("name", "DELETE"):
        assert [f'name="{fair.inline}-{row}-{name}"' in fair.text for row in (0, 1)] == [True, False]
    assert "You may no longer delete" in fair.send(inline={"1-DELETE": "on"}).text
    assert fair.send(inline={"0-DELETE": "on"}).saved
    assert values("Stand", "name")[:2] == ["Large", "Secret stand"]


def test_whoever_may_only_add_inline_rows_can_set_their_links(ann, client):
    grants = {"view": ["Sales"], "add": ["Sales"]}
    change({"action": "set_permissions", "entity": "Stand", "permissions": grants}, confirm=True)
    form = Form(client, "dyn/fair/1/change/")
    assert (f"{form.inline}-0-customer" in form.inputs, f"{form.inline}-3-customer" in form.inputs) == (False, True)
    assert form.send(inline={"3-customer": 1}).saved
    assert values("Stand", "customer") == [*[2] * 6, 1]


def test_a_save_that_fails_a_grant_keeps_the_input(ann, client, django_user_model):
    bo = str(django_user_model.objects.get(username="bo").pk)
    new, own = Form(client, "dyn/customer/add/"), Form(client, "dyn/customer/1/change/")
    assert new.inputs["owner"] == [str(ann.pk)]
    for form in (new, own):
        refused = form.send(name="Typed", owner=bo)
        assert ("With these values" in refused.text, refused.inputs["name"], refused.inputs["owner"]) == (
            True,
            ["Typed"],
            [bo],
        )
    fair = Form(client, "dyn/fair/1/change/")
    refused = fair.send(name="Typed", inline={"0-size": 20})
    assert ("With these values" in refused.text, refused.inputs[f"{fair.inline}-0-size"]) == (True, ["20"])
    assert (values("Customer", "name"), values("Fair", "name")) == (["Mine", "Secret", "Shared"], ["Spring", "Closed"])


def test_input_is_kept_when_access_ends_under_an_open_form(ann, client):
    own, fair = Form(client, "dyn/customer/1/change/"), Form(client, "dyn/fair/1/change/")
    Records("Stand").update(1, {"size": 20})
    refused = fair.send(inline={"0-name": "Typed"})
    assert ("may no longer change" in refused.text, refused.inputs[f"{fair.inline}-0-name"]) == (True, ["Typed"])
    Records("Customer").update(1, {"owner": None, "helpers": [ann.pk]})
    refused = own.send(name="Typed")
    assert ("may no longer change" in refused.text, refused.inputs["name"]) == (True, ["Typed"])
    Records("Customer").update(1, {"name": "Secret now", "helpers": []})
    text = client.get(own.send(name="Typed again").response.url).text
    assert ("may no longer see" in text, "Typed again" in text, "Secret" in text) == (True, True, False)


def test_a_conflict_names_no_hidden_record(ann, client):
    Records("Fair").update(1, {"host": 1})
    form = Form(client, "dyn/fair/1/change/")
    Records("Fair").update(1, {"host": 2})
    asked = form.send(host=3)
    assert ("Customer 2" in asked.text, "Secret" in asked.text) == (True, False)
    assert asked.choose("theirs").saved
    assert values("Fair", "host") == [2, 2]


def test_a_hosts_form_leaves_out_a_hidden_extension(ann, client):
    ann.user_permissions.add(ann.user_permissions.model.objects.get(codename="change_user"))
    Records("Quota").create({"user": ann.pk, "note": "Open quota"})
    assert "Open quota" in page(client, f"auth/user/{ann.pk}/change/")
    Records("Quota").update(1, {"note": "Secret quota"})
    form = Form(client, f"auth/user/{ann.pk}/change/")
    assert ("Secret" in form.text + page(client, f"auth/user/{ann.pk}/history/"), form.send().saved) == (False, True)
    assert values("Quota", "note") == ["Secret quota"]


def imported(client, entity, text):
    upload = {"file": SimpleUploadedFile("rows.csv", text.encode())}
    path = client.post(f"/admin/dyn/{entity}/import/", upload).url.removeprefix("/admin/")
    merged = Form(client, path).send(key="id").response.context["merged"]
    return dict(merged.counts), [each.message for each in merged.bad_rows.cells]


def test_an_import_refuses_only_the_rows_that_a_grant_forbids(ann, client):
    counts, refusals = imported(client, "customer", "id,name\n1,Renamed\n2,Taken\n3,Taken\n9,New\n")
    assert counts == {"updated": 1, "added": 1}
    assert refusals == [
        "Another record already has this id.",
        "None of your groups may change this record of Customer.",
    ]
    counts, refusals = imported(client, "stand", "id,fair,name,customer,size\n1,1,Renamed,2,1\n9,1,New,2,1\n")
    assert (counts, [each.partition("record")[0] for each in refusals]) == ({"updated": 1}, ["Customer has no "])


def test_a_link_to_a_user_shows_the_name_and_nothing_else(ann, client, make_user):
    client.force_login(make_user("reader", groups=["Readers"]))
    for path in ("", "3/change/", "3/history/"):
        text = page(client, f"dyn/customer/{path}")
        assert ("Bo Berg (bo)" in text, "Ann Lee (ann)" in text) == (True, True), path
        assert ("private@" in text, "/auth/user/" in text) == (False, False), path
    assert re.search(rf'owner__exact={ann.pk}"[^>]*>Ann Lee \(ann\)', page(client, "dyn/customer/"))
    assert [each.pk for each in client.get("/admin/dyn/customer/?o=1").context["cl"].result_list] == [1, 3, 2]
    assert choices(client, "Customer", "owner") == 403


def test_whoever_may_change_a_link_picks_a_user_by_name(ann, client, make_user):
    make_user("bob", is_active=False)
    found = [choices(client, "Customer", "helpers", term) for term in ("", "berg b", "private")]
    assert found == [["Ann Lee (ann)", "Bo Berg (bo)"], ["Bo Berg (bo)"], []]
    assert "selected>Ann Lee (ann)</option>" in Form(client, "dyn/customer/1/change/").text
    assert Records("Customer", ann).get(1)["owner"] == ann.pk
