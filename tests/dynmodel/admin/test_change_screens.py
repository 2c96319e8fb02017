import html
import json
import re

import pytest
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from dynmodel.records import Records
from tests.support.forms import Form, double_click
from tests.support.model import add, change, go_back, publish_yaml, records, remove, rename, update, values

MODEL = """
enumerations: [{name: Tier, values: [basic, {name: gold, label: Gold member}]}]
entities:
  - name: Rep
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales], delete: [Sales]}
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes:
      - {name: name, type: string, required: true}
      - {name: day_rate, type: integer}
      - {name: tier, type: enum, enumeration: Tier}
      - {name: rep, type: reference, to: Rep, on_delete: set_null}
      - {name: tags, type: many, to: Tag}
      - {name: credit, type: integer, permissions: {view: [Accounts]}}
    permissions: {view: [Readers], add: [Sales], change: [Sales], delete: [Sales]}
  - name: Note
    attributes:
      - {uid: "1234", name: customer, type: reference, to: Customer, required: true, inline: true, on_delete: cascade}
      - {name: text, type: string}
  - name: Audit
    attributes: [{name: title, type: string}, {name: rep, type: reference, to: Rep}]
    views: {read_only: true}
  - name: Team
    attributes: [{name: name, type: string}, {name: members, type: many, to: Rep, required: true}]
"""
HOSTED = """
entities:
  - name: Memo
    attributes:
      - {name: text, type: string}
      - {name: author, type: reference, to: auth.User, inline: true, on_delete: cascade}
      - {name: checker, type: reference, to: auth.User, on_delete: set_null}
"""


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def browser(database, root):
    """Ann has the rep Rita, the tag red and a note."""
    publish_yaml(MODEL)
    Records("Rep").create({"name": "Rita"})
    Records("Tag").create([{"name": "red"}, {"name": "blue"}])
    Records("Customer").create({"name": "Ann", "day_rate": 100, "rep": 1, "tags": [1], "credit": 4711})
    Records("Note").create({"customer": 1, "text": "Secret plan"})
    return signed_in(root)


def words(response):
    return " ".join(html.unescape(strip_tags(response.text.partition('id="content-start"')[2])).split())


def read(client, path):
    response = client.get(f"/admin/{path}")
    assert response.status_code == 200
    return words(response)


def link(response, text):
    """The first link with this text, as a path under the admin."""
    return re.search(rf'href="/admin/([^"]*)"[^>]*>{text}</a>', response.text.partition('id="content-start"')[2])[1]


def follow(client, path, text):
    return link(client.get(f"/admin/{path}"), text)


def landing(form):
    assert form.saved, words(form.response)
    return form.client.get(form.response.url)


def bulk_delete(client, path, keys, **inputs):
    data = {"action": "delete_selected", "index": 0, "_selected_action": keys, **inputs}
    return Form(client, path, client.post(f"/admin/{path}", data))


def old_entry(user, model, key, message):
    """As release 0.1.0 wrote them."""
    kind = ContentType.objects.get_for_model(model)
    LogEntry.objects.create(
        user=user,
        content_type=kind,
        object_id=key,
        object_repr="Secret plan",
        action_flag=CHANGE,
        change_message=json.dumps(message),
    )


def test_history_reads_in_todays_words_after_renames_conversions_and_restores(browser):
    assert Form(browser, "dyn/customer/1/change/").send(day_rate=150, tier="gold", rep="", tags=[2]).saved
    Records("Rep").delete(1)
    Records("Note").delete(1)
    text = read(browser, "dyn/customer/1/history/")
    assert "root · Admin Changed. Day rate 100 → 150 Tier empty → Gold member Rep Rita → empty" in text
    assert "Tags added blue Tags removed red" in text
    assert "Note “Secret plan” deleted" in text
    change(rename("Customer", "day_rate", "fee"), update("Customer", "fee", type="string"), confirm=True)
    change(update("Customer", "tier", type="string", enumeration=None), confirm=True)
    assert "Fee 100 → 150 Tier empty → Gold member" in read(browser, "dyn/customer/1/history/")
    change(remove("Customer", "fee"), confirm=True)
    assert "150" not in read(browser, "dyn/customer/1/history/")
    go_back(1)
    Records("Customer").delete(1)
    text = read(browser, "dyn/customer/1/history/")
    assert ("History of Ann" in text, "has been deleted" in text, "Day rate 100 → 150" in text) == (True,) * 3
    assert [browser.get(f"/admin/dyn/customer/{key}/history/").status_code for key in (9, "x")] == [302, 302]


def test_pages_take_as_many_queries_for_many_changes_as_for_few_and_miss_none(browser, monkeypatch):
    def edit(times):
        for _ in range(times):
            rep = Records("Rep").create({"name": "Extra"})["id"]
            Records("Customer").update(1, {"rep": rep})
            Records("Rep").delete(rep)

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            read(browser, path)
        return len(captured)

    paths = ("dyn/customer/1/history/", "dyn/_changes/", "dyn/_trash/")
    edit(1)
    few = [queries(path) for path in paths]
    edit(8)
    assert all(queries(path) <= count for path, count in zip(paths, few, strict=True))
    monkeypatch.setattr("dynmodel.records.changelog.change_sets._WINDOW", 3)
    first = browser.get("/admin/dyn/_changes/").context
    second = browser.get(f"/admin/dyn/_changes/?before={first['older']}").context
    urls = [row.url for page in (first, second) for row in page["rows"]]
    assert (len(urls), len(set(urls)), second["older"]) == (31, 31, None)


def test_a_save_offers_an_undo_that_can_be_undone_and_acts_once(browser):
    saved = landing(Form(browser, "dyn/customer/1/change/").send(day_rate=150, inline={"0-text": "Open plan"}))
    preview = Form(browser, link(saved, "Undo"))
    assert ("Day rate 150 → 100" in words(preview.response), values("Customer", "day_rate")) == (True, [150])
    pages = double_click(preview)
    assert (values("Customer", "day_rate"), values("Note", "text")) == ([100], ["Secret plan"])
    assert "undone already" in read(browser, preview.path)
    assert Form(browser, link(pages[0], "Undo")).send().saved
    assert values("Customer", "day_rate") == [150]
    assert "Undo" not in words(landing(Form(browser, "dyn/customer/1/change/").send()))


def test_a_revert_names_later_edits_and_does_no_more_than_its_preview(browser):
    customers = Records("Customer")
    customers.update(1, {"day_rate": 150, "name": "Anna"})
    path = follow(browser, "dyn/customer/1/history/", "Revert")
    customers.update(1, {"day_rate": 200})
    preview = Form(browser, path)
    assert ("Day rate has been changed since" in preview.text, "Revert the rest" in preview.text) == (True, True)
    customers.update(1, {"day_rate": 150})
    again = preview.send()
    assert ("nothing was done" in again.text, values("Customer", "name")) == (True, ["Anna"])
    assert not Form(browser, path, browser.post(f"/admin/{path}")).saved
    customers.update(1, {"day_rate": 200})
    assert "The rest was left as it is" in landing(Form(browser, path).send()).text
    assert (values("Customer", "name"), values("Customer", "day_rate")) == (["Ann"], [200])


def test_the_trash_restores_all_that_one_action_deleted(browser):
    Records("Customer").create([{"name": f"Client {number}"} for number in range(29)])
    page = bulk_delete(browser, "dyn/customer/", [1], select_across=1)
    text = words(page.response)
    assert ("30 customers will be deleted" in text, "and 20 more" in text, "1 note will be" in text) == (True,) * 3
    assert "Successfully deleted 30 customers. Undo" in words(landing(page.send()))
    trash = follow(browser, "dyn/customer/", "Trash")
    assert "Client 28" in read(browser, follow(browser, trash, "30 customers deleted"))
    assert "The trash is empty" in read(browser, "dyn/_trash/?entity=Rep")
    preview = Form(browser, follow(browser, trash, "Restore"))
    assert ("30 customers will be restored" in preview.text, records("Customer").count()) == (True, 0)
    assert "30 customers restored" in landing(preview.send()).text
    assert (records("Customer").count(), values("Note", "customer")) == (30, [1])
    assert "The trash is empty" in read(browser, trash)


def test_a_large_undo_is_previewed_by_its_counts_and_rehearsed_only_after_a_conflict(browser, monkeypatch):
    monkeypatch.setattr("dynmodel.admin.changes.undoing.MAX_REHEARSED", 1)
    tags = Records("Tag")
    tags.create([{"name": name} for name in ("teal", "pink")])
    with CaptureQueriesContext(connection) as captured:
        preview = Form(browser, f"dyn/_changes/{tags.change_set}/undo/")
    assert "2 tags will be deleted" in preview.text
    assert [each for each in captured if each["sql"].startswith("DELETE")] == []
    tags.update(4, {"name": "rose"})
    rest = preview.send()
    assert ("rose: It has been changed since" in rest.text, records("Tag").count()) == (True, 4)
    assert rest.send().saved
    assert values("Tag", "name") == ["red", "blue", "rose"]
    Records("Customer").delete(1)
    assert Form(browser, follow(browser, "dyn/_trash/", "Restore")).send().saved
    assert values("Note", "customer") == [1]


def test_a_delete_says_what_else_changes_and_covers_only_what_it_showed(browser):
    page = Form(browser, "dyn/rep/1/delete/")
    assert "1 customer will lose its rep Ann" in words(page.response)
    Records("Customer").create({"name": "Bob", "rep": 1})
    page = page.send()
    assert "2 customers will lose their rep Ann, Bob" in words(page.response)
    assert ("nothing was deleted" in page.text, records("Rep").count()) == (True, 1)
    Records("Team").create({"name": "North", "members": [1]})
    assert "North: Members: This is required." in words(page.send().response)
    assert "Nothing was deleted" in browser.post("/admin/dyn/rep/1/delete/", {"post": "yes"}).text
    Records("Team").delete(1)
    Records("Audit").create({"title": "Spring", "rep": 1})
    assert "Still needed by 1 audit, as its rep Spring" in words(page.send().response)
    Records("Audit").delete(1)
    assert page.send().saved

    selection = bulk_delete(browser, "dyn/customer/?q=Bob", [2], select_across=1)
    Records("Customer").create({"name": "Bobby"})
    assert selection.send().send().saved
    assert values("Customer", "name") == ["Ann"]


def test_a_protected_inline_record_names_what_needs_it(browser):
    change(add("Audit", "note", "reference", to="Note"))
    Records("Audit").create({"title": "Spring", "note": 1})
    refused = Form(browser, "dyn/customer/1/change/").send(inline={"0-DELETE": "on"})
    assert "Still needed by 1 audit, as its note: Spring." in refused.text


def test_no_screen_shows_what_the_records_would_not(browser, make_user, root):
    seller, customers = make_user("seller", groups=["Sales"]), Records("Customer")
    customers.update(1, {"credit": 4712})
    hidden_change_set = customers.change_set
    Records("Audit").create({"title": "Secret plan", "rep": 1})
    message = [{"added": {"name": "Note", "object": "Secret plan"}}, {"changed": {"fields": ["Credit"]}}]
    old_entry(root, records("Customer").model, 1, message)
    old_entry(seller, records("Note").model, 1, [])
    client = signed_in(seller)
    paths = ["", "dyn/_changes/", "dyn/customer/1/history/", "dyn/customer/1/delete/", "dyn/rep/1/delete/"]
    texts = [read(client, path) for path in paths]
    assert client.post("/admin/dyn/customer/1/delete/", {"post": "yes"}).status_code == 403
    for path in (f"dyn/_changes/{hidden_change_set}/", f"dyn/_changes/{hidden_change_set}/undo/"):
        texts.append(words(client.get(f"/admin/{path}", follow=True)))
    customers.delete(1)
    texts += [read(client, "dyn/_trash/"), read(client, follow(client, "dyn/_trash/", "Customer “Ann” deleted"))]
    texts.append(read(client, follow(client, "dyn/_trash/", "Restore")))
    assert [text for text in texts if re.search(r"Secret|Credit|471\d|[aA]udit|[nN]otes|Note “", text)] == []
    assert "root · Admin Changed. The details were not kept." in texts[2]
    assert "Still needed by records that you may not see" in texts[4]
    assert "permission to add certain other records" in texts[-1]
    assert "Revert" not in read(signed_in(make_user("reader", groups=["Readers"])), "dyn/customer/1/history/")
    assert signed_in(make_user("stranger")).get("/admin/dyn/_trash/").status_code == 403
    assert client.get("/admin/dyn/note/1/history/").status_code == 403


def test_djangos_log_gets_no_values_and_recent_actions_has_todays_names(browser):
    assert Form(browser, "dyn/customer/1/change/").send(inline={"0-text": "Other plan"}).saved
    assert list(LogEntry.objects.values_list("object_repr", "change_message")) == [
        ("Customer 1", "See the record's history.")
    ]
    Records("Customer").update(1, {"name": "Anna"})
    assert "Changed: Anna Customer" in read(browser, "")
    assert follow(browser, "", "Anna") == "dyn/customer/1/change/"
    assert "details were not kept" not in read(browser, "dyn/customer/1/history/")


def test_a_read_only_entity_is_neither_undone_nor_restored(browser):
    audits = Records("Audit")
    audits.create({"title": "Spring"})
    audits.delete(1)
    assert "Restore" not in read(browser, "dyn/_trash/") + read(browser, "dyn/audit/1/history/")
    for path in (f"dyn/_trash/{audits.change_set}/restore/", f"dyn/_changes/{audits.change_set}/undo/"):
        assert "only shows audits" in browser.post(f"/admin/{path}").text
    assert not records("Audit").exists()


def test_an_import_offers_its_undo(browser):
    upload = browser.post("/admin/dyn/tag/import/", {"file": SimpleUploadedFile("tags.csv", b"name\nteal\npink\n")})
    imported = landing(Form(browser, upload.url.removeprefix("/admin/")).send(load="1"))
    assert "2 tags added" in read(browser, "dyn/_changes/")
    assert Form(browser, link(imported, "Undo")).send().saved
    assert values("Tag", "name") == ["red", "blue"]


def test_only_a_superuser_erases_and_only_what_they_confirmed(browser, make_user):
    seller = signed_in(make_user("seller", groups=["Sales"]))
    assert "Erase" not in read(seller, "dyn/customer/1/history/")
    assert seller.post("/admin/dyn/customer/1/erase/").status_code == 403
    page = Form(browser, follow(browser, "dyn/customer/1/history/", "Erase for good"))
    assert "1 note will be erased Secret plan" in words(page.response)
    assert not page.send().saved
    Records("Note").create({"customer": 1, "text": "Later"})
    assert not page.send(understood="on").saved
    Records("Customer").delete(1)
    held = follow(browser, "dyn/_trash/", "Customer “Ann” deleted")
    assert Form(browser, follow(browser, held, "Erase for good")).send(understood="on").saved
    text = "".join(read(browser, path) for path in ("dyn/_trash/", "dyn/_changes/", "dyn/customer/1/history/"))
    assert ("The trash is empty" in text, "Ann" in text, "Secret" in text) == (True, False, False)


def test_a_host_records_pages_show_its_linked_records_only_to_those_who_may_see_them(make_user, root):
    publish_yaml(HOSTED)
    worker, office, browser = make_user("worker"), make_user("office"), signed_in(root)
    office.user_permissions.set(Permission.objects.filter(codename__in=["view_user", "delete_user"]))
    path = f"auth/user/{worker.pk}"
    saved = landing(Form(browser, f"{path}/change/").send(inline={"0-text": "Secret plan"}))
    assert "Undo the changes to its related records" in saved.text
    assert "Secret" not in LogEntry.objects.get().change_message
    old_entry(root, type(worker), worker.pk, [{"added": {"name": "Old memo", "object": "Secret plan"}}])
    assert "Memo “Secret plan” added" in read(browser, f"{path}/history/")
    history, deleting = (read(signed_in(office), f"{path}/{page}/") for page in ("history", "delete"))
    assert ("Changed related records" in history, "Records that you may not see" in deleting) == (True, True)
    assert not re.search("Secret|[mM]emo", history + deleting)

    page, selection = Form(browser, f"{path}/delete/"), bulk_delete(browser, "auth/user/", [worker.pk])
    Records("Memo").create({"text": "Checked", "checker": worker.pk})
    assert ["nothing was deleted" in landing(each.send()).text for each in (page, selection)] == [True, True]
    page = Form(browser, f"{path}/delete/")
    assert "1 memo will lose its checker Checked" in words(page.response)
    assert Form(browser, link(landing(page.send()), "Restore the related records")).send().saved
    assert values("Memo", "text") == ["Secret plan", "Checked"]
