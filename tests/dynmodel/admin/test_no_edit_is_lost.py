"""A form stays open while something else happens: a colleague's save or delete, a publish, the end of a sign-in."""

import os

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client

from dynmodel.admin.receipts import KEPT_SECONDS, forms_folder
from dynmodel.records import Records
from dynmodel.storage.files import uploads_folder
from tests.support.forms import Form
from tests.support.model import add, change, live_yaml, publish_yaml, remove, rename, update, values
from tests.support.threads import race

MODEL = """
enumerations: [{name: Stage, values: [open, {name: held, label: On hold}, done]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
    permissions: {view: [Clerks]}
  - name: Job
    attributes:
      - {name: title, type: string, required: true}
      - {name: rate, type: integer}
      - {name: code, type: string}
      - {name: stage, type: enum, enumeration: Stage}
      - {name: due, type: datetime}
      - {name: tags, type: many, to: Tag}
      - {name: scan, type: file}
      - {name: secret, type: string, default: x, permissions: {view: [Bosses]}}
    unique: [[code, secret]]
    rules: [{name: modest, check: rate < 1000}]
    permissions: {add: [Clerks], change: [Clerks], delete: [Clerks]}
  - name: Line
    attributes:
      - {name: job, type: reference, to: Job, required: true, inline: true, on_delete: cascade}
      - {name: item, type: string, unique: true}
      - {name: hours, type: integer}
      - {name: photo, type: file}
    permissions: {add: [Clerks], change: [Clerks], delete: [Clerks]}
  - name: Claim
    attributes: [{name: name, type: string}, {name: line, type: reference, to: Line}]
  - name: Profile
    extends: auth.User
    attributes: [{name: phone, type: string}, {name: desk, type: string}]
"""
JOB = "dyn/job/1/change/"


def signed_in(user, **options):
    client = Client(**options)
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture
def ann(make_user):
    publish_yaml(MODEL)
    Records("Tag").create([{"name": name} for name in ("red", "blue", "green", "grey")])
    job = {"title": "Roof", "rate": 100, "code": "7", "stage": "open", "due": "2031-01-30T14:30:00.5Z", "tags": [1, 2]}
    Records("Job").create(job)
    Records("Line").create([{"job": 1, "item": item, "hours": 1} for item in ("tiles", "nails")])
    return signed_in(make_user("ann", groups=["Clerks"]), enforce_csrf_checks=True)


@pytest.fixture
def bob(ann, make_user):
    return signed_in(make_user("bob", groups=["Clerks"]))


def job(*names, key=1):
    record = Records("Job").get(key)
    return tuple(record[name] for name in names)


def lines():
    return [(each["item"], each["hours"]) for each in Records("Line").query().results]


def upload(name="plan.txt"):
    return SimpleUploadedFile(name, f"Content of {name}".encode())


def content(entity, key, attribute):
    with Records(entity).open_file(key, attribute) as file:
        return file.read().decode()


def waiting_files():
    return [each for each in forms_folder().iterdir() if each.read_bytes().startswith(b"Content of")]


def follow(client, response):
    """The form that a redirect leads to."""
    return Form(client, response.url.removeprefix("/admin/"))


def test_the_second_to_change_a_field_sees_both_values_and_chooses(ann, bob):
    form = Form(ann, JOB)
    assert Form(bob, JOB).send({"0-hours": 2}, rate=150, stage="held", code="8").saved
    asked = form.send({"0-hours": 3}, title="Attic", rate=120, stage="done", code="8")
    assert sorted(asked.options) == sorted([f"{form.inline}-0-hours-choice", "rate-choice", "stage-choice"])
    for words in ("<strong>120<", "<strong>150<", "<strong>On hold<", "saved by bob on"):
        assert words in asked.text
    # Neither saving again nor typing the first value back decides anything.
    asked = asked.send(rate=100)
    assert (len(asked.options), job("title", "rate"), lines()[0]) == (3, ("Roof", 150), ("tiles", 2))

    Records("Job").update(1, {"rate": 160})
    again = asked.choose("mine")
    assert (list(again.options), "<strong>160<" in again.text) == (["rate-choice"], True)
    assert again.choose("theirs").saved
    assert (job("title", "rate", "stage"), lines()[0]) == (("Attic", 160, "done"), ("tiles", 3))


def test_additions_and_removals_in_one_many_merge(ann, bob):
    form = Form(ann, JOB)
    assert Form(bob, JOB).send(tags=[2, 3]).saved
    refused = form.send(tags=[1, 4], title="")
    assert sorted(refused.inputs["tags"]) == ["3", "4"]
    Records("Tag").delete(3)
    assert refused.send(title="Roof").saved
    assert job("tags") == ([4],)


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
def test_of_two_saves_at_once_only_one_wins(ann, bob):
    for turn in range(4):
        forms = [Form(ann, JOB), Form(bob, JOB if turn % 2 else "dyn/line/1/change/")]
        mine, theirs = 10 + turn, 20 + turn
        edits = [{"inline": {"0-hours": mine}}, {"inline": {"0-hours": theirs}} if turn % 2 else {"hours": theirs}]
        pages = race(*(lambda f=form, e=edit: f.send(**e) for form, edit in zip(forms, edits, strict=True)))
        assert sorted((page.saved, len(page.options)) for page in pages) == [(False, 1), (True, 0)]
        assert lines()[0][1] == (mine if pages[0].saved else theirs)


def test_a_file_waits_through_every_refusal_and_is_stored_only_with_the_record(ann, bob):
    form = Form(ann, JOB).send({"2-item": "glue", "2-photo": upload("glue.txt")}, scan=upload(), title="")
    form = form.send(title="Roof", rate=5000)
    assert "This breaks the rule modest." in form.text
    change(rename("Job", "scan", "drawing"))
    form = form.send(rate=100)
    assert ("The model changed" in form.text, list(uploads_folder().glob("*/*"))) == (True, [])

    theirs = Form(bob, JOB).send(**{"drawing-kept": form.inputs["drawing-kept"]})
    assert "Choose it again" in theirs.text
    assert theirs.send(drawing=upload("other.txt")).saved
    form = form.send()
    assert ("<strong>plan.txt<" in form.text, "<strong>other.txt<" in form.text) == (True, True)
    assert form.choose("mine").saved
    assert content("Job", 1, "drawing") == "Content of plan.txt"
    assert content("Line", values("Line", "id")[2], "photo") == "Content of glue.txt"
    assert waiting_files() == []


def test_an_abandoned_file_is_swept_away_and_its_form_asks_for_it_again(ann):
    form = Form(ann, JOB).send(scan=upload(), title="")
    for file in [*waiting_files(), forms_folder() / "swept"]:
        os.utime(file, (0, file.stat().st_mtime - KEPT_SECONDS - 1))
    assert "“plan.txt” is no longer waiting" in form.send(title="Roof").text
    assert (waiting_files(), job("scan")) == ([], (None,))


def test_a_line_is_deleted_only_as_it_was_seen_and_if_nothing_needs_it(ann, bob):
    form = Form(ann, JOB)
    assert Form(bob, JOB).send({"0-hours": 9}).saved
    form = form.send({"0-DELETE": "on"}, title="Attic")
    assert "“tiles” has changed since you opened this form (saved by bob" in form.text
    assert (form.inputs[f"{form.inline}-0-hours"], len(lines())) == (["9"], 2)

    Records("Claim").create({"name": "Hidden claim", "line": 1})
    form = form.send({"0-DELETE": "on", "1-item": "tiles"})
    assert ("Still needed by" in form.text, "Hidden claim" in form.text, job("title")) == (True, False, ("Roof",))
    Records("Claim").delete(1)
    assert form.send().saved
    assert (job("title"), lines()) == (("Attic",), [("tiles", 1)])


def test_a_form_says_that_a_line_was_deleted_and_can_be_saved(ann, bob):
    untouched, edited = Form(ann, JOB), Form(ann, JOB)
    assert Form(bob, JOB).send({"0-DELETE": "on"}).saved
    assert untouched.send({"1-hours": 4}).saved
    assert "“tiles” was deleted" in ann.get("/admin/dyn/job/").text

    edited = edited.send({"0-hours": 7, "2-item": "glue"})
    assert ("“tiles” was deleted" in edited.text, lines()) == (True, [("nails", 4)])
    assert edited.send().saved
    assert lines() == [("nails", 4), ("tiles", 7), ("glue", None)]


def test_a_clash_names_no_hidden_attribute(ann):
    text = Form(ann, "dyn/job/add/").send(title="Wall", code="7").text
    assert ("would be a duplicate" in text, "secret" in text.lower()) == (True, False)


def publish_new_types():
    change(
        update("Job", "code", type="integer"),
        update("Job", "rate", type="decimal"),
        update("Job", "due", type="date"),
        update("Line", "hours", type="decimal"),
        confirm=True,
    )
    publish_yaml(live_yaml().replace("name: open", "name: fresh").replace("name: done", "name: finished"))


def test_across_a_publish_an_untouched_field_is_never_written(ann):
    form = Form(ann, JOB)
    publish_new_types()
    theirs = {"code": 8, "rate": "99.50", "due": "2032-02-02", "stage": "held"}
    Records("Job").update(1, theirs)
    Records("Line").update(1, {"hours": "1.5"})
    assert form.send(title="Attic").send().saved
    assert (job("title", *theirs), lines()[0]) == (("Attic", *theirs.values()), ("tiles", "1.50"))


def test_across_a_publish_a_touched_field_is_carried_over_and_may_conflict(ann, bob):
    assert Form(bob, JOB).send(rate=110).saved
    form = Form(ann, JOB)
    assert Form(bob, JOB).send(code="8").saved
    publish_new_types()
    form = form.send({"0-hours": 2}, rate=120, code="9", stage="done", due_0="2031-03-03")
    assert list(form.options) == ["code-choice"]
    assert form.choose("mine").saved
    assert (job("rate", "code", "stage", "due"), lines()[0]) == (
        ("120.00", 9, "finished", "2031-03-03"),
        ("tiles", "2.00"),
    )


def test_input_that_a_publish_leaves_no_place_for_is_quoted_before_anything_is_saved(ann):
    form = Form(ann, JOB)
    change(update("Job", "code", type="integer"), remove("Job", "stage"), remove("Line", "hours"), confirm=True)
    form = form.send({"2-hours": 6}, code="seven", stage="held", title="Attic")
    assert [words in form.text for words in ("Code: seven", "Stage: On hold", "Hours: 6")] == [True] * 3

    change(update("Line", "job", inline=False))
    form = form.send({"1-DELETE": "on", "2-item": "glue"})
    assert ("Line, row 2 (to be deleted)" in form.text, "Line, row 3 (Item: glue)" in form.text) == (True, True)
    assert job("title") == ("Roof",)
    assert form.send().saved
    assert (job("title", "code"), values("Line", "item")) == (("Attic", 7), ["tiles", "nails"])


def test_a_blank_row_stays_blank_across_a_publish(ann):
    change(add("Line", "paid", "boolean"))
    form = Form(ann, JOB)
    change(update("Line", "paid", type="string"), update("Line", "hours", default=8))
    assert form.send(title="Attic").saved
    assert len(lines()) == 2


def test_the_extra_attributes_of_a_host_record_are_guarded_alike(ann, root):
    browser, path = signed_in(root), f"auth/user/{ann.user.pk}/change/"
    form = Form(browser, path)
    Records("Profile").create({"user": ann.user.pk, "phone": "1", "desk": "A"})
    assert form.send({"0-phone": "2"}).choose("mine").saved
    assert (values("Profile", "phone"), values("Profile", "desk")) == (["2"], ["A"])

    form = Form(browser, path)
    change({"action": "remove_entity", "entity": "Profile"}, confirm=True)
    form = form.send({"0-phone": "3"}, first_name="Ann")
    assert ("(Phone: 3)" in form.text, form.inputs["first_name"], form.send().saved) == (True, ["Ann"], True)


@pytest.mark.slow
@pytest.mark.parametrize("signs_in_first", [False, True])
def test_input_outlasts_a_sign_in_and_comes_back_only_to_its_user(ann, bob, signs_in_first):
    form = Form(ann, JOB)
    if signs_in_first:
        ann.cookies["csrftoken"] = "a" * 32
    else:
        del ann.cookies["sessionid"]
    parked = form.send({"2-item": "glue"}, title="Attic", scan=upload()).response
    if not signs_in_first:
        assert "Your sign-in has ended" in ann.get(parked.url, follow=True).text
        ann.force_login(ann.user)
    assert follow(bob, parked).inputs["title"] == ["Roof"]
    # Nor is it saved in the name of somebody who has signed in at that browser since.
    sent_by_bob = bob.post(f"/admin/{JOB}", Form(ann, JOB).inputs | {"title": "Shed"})
    assert "belongs to another user" in follow(bob, sent_by_bob).text

    change({"action": "rename_entity", "entity": "Job", "new_name": "Task"})
    back = follow(ann, ann.get(parked.url))
    assert (back.inputs["title"], values("Task", "title"), len(lines())) == (["Attic"], ["Roof"], 2)
    assert back.send().saved
    assert (values("Task", "title"), lines()[2][0]) == (["Attic"], "glue")
    assert (content("Task", 1, "scan"), waiting_files()) == ("Content of plan.txt", [])


def test_a_form_from_another_site_is_refused_and_not_kept(ann):
    inputs = Form(ann, JOB).inputs | {"csrfmiddlewaretoken": "a" * 64, "title": "Attic"}
    assert ann.post(f"/admin/{JOB}", inputs, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert ann.post(f"/admin/{JOB}", inputs | {"_owner": "made up"}).status_code == 403


@pytest.mark.parametrize("restores", [True, False])
def test_input_outlasts_its_record(ann, bob, restores):
    form = Form(ann, JOB)
    Records("Job", user=bob.user).delete(1)
    page = follow(ann, form.send({"0-hours": 5}, title="Attic", scan=upload()).response)
    for words in ("deleted by bob", "Title: Attic", "Scan: plan.txt", "Line, row 1 (Hours: 5)", "2 Lines"):
        assert words in page.text
    if restores:
        back = follow(ann, page.send(_restore="").response)
    else:
        back = Form(ann, page.response.context["add_url"].removeprefix("/admin/"))
    assert back.send().saved
    key = 1 if restores else 2
    assert (job("title", "rate", "tags", key=key), lines()) == (("Attic", 100, [1, 2]), [("tiles", 5), ("nails", 1)])
    assert content("Job", key, "scan") == "Content of plan.txt"
