"""What automations do inside a write: on every path, through the rules, and for users who see only a part."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.models import F, ProtectedError
from django.test.utils import CaptureQueriesContext

from dynmodel.errors import ConflictError, DynmodelError, InvalidArgumentError, NotFoundError, PermissionDeniedError
from dynmodel.host import get_entity_class, save_record, writing
from dynmodel.publishing.purging import purge
from dynmodel.records import Records, read_changes
from dynmodel.records.automations import schedules
from dynmodel.records.automations.firings import change_of, finish
from dynmodel.records.automations.models import Firing
from dynmodel.records.changelog.pruning import prune_history
from dynmodel.schema import apply_operations, read_yaml, write_yaml
from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.operations import SetAutomation
from dynmodel.signals import automations_fired
from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import create_token
from dynmodel.transfer.applying import apply_proposal
from dynmodel.transfer.options import Options
from dynmodel.transfer.proposing import propose
from dynmodel.transfer.sources import SourceFile
from tests.support.forms import Form
from tests.support.model import change, publish_yaml, records, remove, snapshot, values
from tests.support.threads import race

MODEL = """
enumerations: [{name: Status, values: [draft, confirmed, out, paid]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes: [{name: name, type: string}, {name: email, type: email}]
    permissions: {view: [Sales]}
  - name: Task
    attributes:
      - {name: title, type: string, required: true}
      - {name: booking, type: reference, to: Booking, on_delete: set_null}
      - {name: customer, type: reference, to: Customer, on_delete: set_null}
    rules: [{name: polite, check: "not contains(title, 'darn')", message: Mind the secret words.}]
  - name: Line
    attributes:
      - {name: booking, type: reference, to: Booking, inline: true, on_delete: cascade}
      - {name: amount, type: integer}
    permissions: {add: [Sales], change: [Sales], delete: [Sales]}
  - name: Booking
    attributes:
      - {name: number, type: string}
      - {name: customer, type: reference, to: Customer, on_delete: cascade}
      - {name: status, type: enum, enumeration: Status, default: draft}
      - {name: days, type: integer}
      - {name: tags, type: many, to: Tag}
      - {name: confirmed_by, type: reference, to: auth.User, permissions: {change: []}}
      - {name: note, type: string, length: 12, permissions: {change: []}}
      - {name: margin, type: decimal, permissions: {view: [Accounts]}}
    locked: "status = 'paid'"
    rules: [{name: short, check: days < 30, message: A booking is shorter than a month.}]
    permissions:
      view: [Managers]
      add: [Sales]
      change: [{group: Sales, where: "number != 'hidden'"}]
      delete: [Sales]
    automations:
      - {name: started, trigger: create, do: [{set: {note: "concat('new ', count(lines))", margin: "1.5"}}]}
      - name: confirmed
        trigger: change
        when: "status = 'confirmed'"
        do:
          - {set: {confirmed_by: user(), note: number, margin: margin + 1}}
          - {create: Task, with: {booking: id, title: "concat('Prepare ', number)"}}
          - {webhook: erp}
          - {email: customer.email, subject: "concat('Booking ', number)", body: "concat('Was ', old(status))"}
          - {agent: enrich}
      - {name: longer, trigger: change, when: days > old(days), do: [{webhook: erp}]}
      - {name: large, trigger: change, when: sum(lines.amount) > 100, do: [{set: {note: "'large'"}}]}
      - {name: tagged, trigger: change, when: count(tags) > 0, do: [{set: {note: "'tagged'"}}]}
      - name: gone
        trigger: delete
        when: "status != 'draft'"
        do:
          - {create: Task, with: {title: "concat(number, ' had ', count(lines))", customer: customer}}
          - {webhook: erp}
      - {name: reopen, trigger: button, groups: [Managers], when: "status = 'paid'", do: [{set: {status: "'out'"}}]}
      - {name: extend, trigger: button, groups: [Sales], do: [{set: {days: days + 20}}]}
      - {name: remind, trigger: schedule, cron: "0 8 * * 1", when: "status = 'out'", do: [{set: {days: days + 5}}]}
"""
TICK = datetime(2031, 1, 6, 8, tzinfo=UTC)


@pytest.fixture
def bookings(database):
    publish_yaml(MODEL, confirm=True)
    Records("Customer").create({"name": "Ann", "email": "ann@example.com"})
    Records("Tag").create({"name": "red"})
    return Records("Booking")


@pytest.fixture
def sales(make_user):
    return make_user("sam", groups=["Sales"])


@pytest.fixture
def announced():
    found = []

    def receive(firings, **kwargs):
        found.extend((connection.in_atomic_block, each) for each in firings)

    automations_fired.connect(receive)
    yield found
    automations_fired.disconnect(receive)


def fired():
    """The automations that have fired since the last call."""
    names = list(Firing.objects.order_by("id").values_list("automation", flat=True))
    Firing.objects.all().delete()
    return names


def book(number="B", **given):
    key = Records("Booking").create({"number": number, "customer": 1, "days": 1, **given})["id"]
    Firing.objects.filter(record_id=key).delete()
    return key


@pytest.mark.slow
def test_a_change_fires_once_as_its_condition_turns_true_on_every_path(bookings, sales, api_for, client):
    api, model, confirmed = api_for(sales), get_entity_class("Booking"), {"status": "confirmed"}
    client.force_login(sales)

    def through_object(save):
        def write(key):
            record = model.objects.get(pk=key)
            record.status = "confirmed"
            save(record)
            assert record.note == "B"

        return write

    paths = [
        lambda key: bookings.update(key, confirmed),
        lambda key: api("PATCH", f"data/Booking/{key}/", confirmed),
        lambda key: api("PATCH", "data/Booking/", [{"id": key, **confirmed}]),
        lambda key: Form(client, f"dyn/booking/{key}/change/").send(**confirmed),
        lambda key: model.objects.filter(pk=key).update(**confirmed),
        through_object(model.save),
        through_object(save_record),
    ]
    for write in paths:
        write(key := book())
        assert (fired(), bookings.get(key)["margin"], records("Task").filter(booking=key).count()) == (
            ["confirmed"],
            "2.50",
            1,
        )
        write(key)
        bookings.update(key, {"number": "C"})
        assert fired() == []
    for days, expected in ((2, ["longer"]), (3, ["longer"]), (1, [])):
        bookings.update(1, {"days": days})
        assert fired() == expected
    model.objects.get(pk=1).tags.add(1)
    bookings.update(2, {"tags": [1]})
    assert (fired(), values("Booking", "note")[:2]) == (["tagged"] * 2, ["tagged"] * 2)
    made = model.objects.bulk_create([model(number="X"), model(number="Y", status="confirmed")])
    assert (fired(), [each.note for each in made]) == (["started"] * 2, ["new 0"] * 2)


def test_inline_rows_count_as_a_part_of_their_record(bookings, sales, client):
    client.force_login(sales)
    form = Form(client, "dyn/booking/add/").send({"TOTAL_FORMS": 2, "0-amount": 5, "1-amount": 7}, number="B", days=1)
    assert (form.saved, fired(), values("Booking", "note")) == (True, ["started"], ["new 2"])
    assert Form(client, "dyn/booking/1/change/").send({"0-amount": 95}).saved
    assert (fired(), values("Booking", "note")) == (["large"], ["large"])
    lines, key = Records("Line"), book()
    line = lines.create({"booking": key, "amount": 101})["id"]
    lines.update(line, {"amount": 102})
    assert fired() == ["large"]
    records("Line").filter(pk=line).update(booking=book())
    assert fired() == ["large"]


def test_the_steps_are_part_of_the_write_and_leave_what_delivery_needs(bookings, sales, announced):
    own, key = Records("Booking", sales, source="api"), book()
    assert own.update(key, {"status": "confirmed"}, dry_run=True)["note"] == "B"
    assert (fired(), announced, values("Task", "title")) == ([], [], [])
    answer, etag = own.update(key, {"status": "confirmed"}), own.etag
    assert (answer, etag, answer["confirmed_by"]) == (own.get(key), own.etag, sales.pk)
    changes = [each for each in read_changes().results if each["change_set"] == own.change_set]
    assert [(each["entity"], each["source"], each["actor"]) for each in changes] == [
        ("Booking", "api", "sam"),
        ("Booking", "automation", "sam"),
        ("Task", "automation", "sam"),
    ]
    firing = Firing.objects.get(is_pending=True)
    assert announced == [(False, firing.uuid)]
    assert firing.steps == [
        {"position": 2, "kind": "webhook", "name": "erp"},
        {
            "position": 3,
            "kind": "email",
            "message": {"to": "ann@example.com", "subject": "Booking B", "body": "Was draft"},
        },
        {"position": 4, "kind": "agent", "name": "enrich"},
    ]
    assert firing.copied_values is None
    assert change_of(firing) | {"occurred_at": None} == changes[0] | {
        "occurred_at": None,
        "before": {"status": "draft", "confirmed_by": None, "note": "new 0", "margin": "1.50"},
        "after": {"status": "confirmed", "confirmed_by": sales.pk, "note": "B", "margin": "2.50"},
    }
    fired()
    undone = own.undo(own.change_set)
    assert "margin" not in str(undone)
    assert (fired(), values("Task", "title")) == ([], [])
    assert [bookings.get(key)[name] for name in ("status", "note", "margin")] == ["draft", "new 0", "1.50"]
    bookings.update(key, {"days": 5})
    bookings.update(key, {"days": 2})
    fired()
    bookings.undo(bookings.change_set, fire_automations=True)
    assert fired() == ["longer"]


def test_a_user_undoes_the_work_of_automations_only_as_a_whole(bookings, sales, client):
    own, key = Records("Booking", sales), book()
    own.update(key, {"status": "confirmed"})
    client.force_login(sales)
    assert Form(client, f"dyn/_changes/{own.change_set}/undo/").send().saved
    assert (values("Booking", "status"), values("Task", "title")) == (["draft"], [])
    own.update(key, {"status": "confirmed"})
    confirmation = own.change_set
    bookings.update(key, {"status": "out", "margin": "77"})
    with pytest.raises(ConflictError, match="only undo as a whole") as refusal:
        own.undo(confirmation, keep_later_edits=True)
    assert "argin" not in str(refusal.value.as_json())
    assert values("Task", "title") == ["Prepare B"]


def test_a_refused_step_refuses_the_write_and_tells_nothing_hidden(bookings, sales, api_for, client, announced):
    rude, long = book("darn"), book("x" * 13)
    answer = api_for(sales)("PATCH", f"data/Booking/{rude}/", {"status": "confirmed"})
    assert (answer.status_code, "(confirmed)" in answer.text, "secret" in answer.text) == (400, True, False)
    with pytest.raises(InvalidArgumentError, match=r"“Confirmed”.*Mind the secret words"):
        bookings.update(rude, {"status": "confirmed"})
    with pytest.raises(InvalidArgumentError, match="Note would be left empty, or get a value"):
        Records("Booking", sales).update(long, {"status": "confirmed"})
    client.force_login(sales)
    form = Form(client, f"dyn/booking/{rude}/change/").send(status="confirmed", days=9)
    assert (form.saved, "(confirmed)" in form.text, form.inputs["days"]) == (False, True, ["9"])
    with writing():
        with pytest.raises(InvalidArgumentError):
            records("Booking").filter(pk=rude).update(status="confirmed")
        records("Booking").filter(pk=rude).update(status="out")
    with pytest.raises(DynmodelError, match=r"Nothing was deleted.*\(gone\)"):
        bookings.delete(rude)
    with pytest.raises(ProtectedError):
        records("Customer").all().delete()
    page = Form(client, f"dyn/booking/{rude}/delete/").send(post="yes")
    assert "(gone)" in page.text
    assert (values("Booking", "status"), values("Task", "title"), fired(), announced) == (["out", "draft"], [], [], [])


def test_a_host_records_screens_show_a_refusal(root, make_user, client):
    publish_yaml("""
entities:
  - {name: Note, attributes: [{name: text, type: string, length: 3}]}
  - name: Profile
    extends: auth.User
    attributes: [{name: nick, type: string}]
    automations:
      - {name: renamed, trigger: change, do: [{create: Note, with: {text: nick}}]}
      - {name: left, trigger: delete, do: [{create: Note, with: {text: nick}}]}
""")
    user = make_user("leaver")
    Records("Profile").create({"user": user.pk, "nick": "Lenny"})
    client.force_login(root)
    form = Form(client, f"auth/user/{user.pk}/change/").send({"0-nick": "Leonard"})
    assert (form.saved, "(renamed)" in form.text) == (False, True)
    Form(client, path := f"auth/user/{user.pk}/delete/").send(post="yes")
    assert "(left)" in Form(client, path).text
    assert values("Profile", "nick") == ["Lenny"]


def test_a_delete_is_judged_before_its_cascade_and_an_erasure_fires_nothing(bookings):
    kept, _draft = book("K", status="out"), book()
    Records("Line").create([{"booking": kept, "amount": 1}] * 2)
    customers = Records("Customer")
    customers.delete(1)
    assert list(records("Task").values_list("title", "customer")) == [("K had 2", None)]
    told = change_of(Firing.objects.get())
    assert (told["action"], told["before"]["number"], told["after"]) == ("delete", "K", {})
    fired()
    customers.undo(customers.change_set)
    assert (fired(), values("Task", "title"), values("Booking", "number")) == ([], [], ["K", "B"])
    bookings.erase(kept)
    assert (fired(), values("Task", "title")) == ([], [])


def test_a_button_is_for_its_groups_while_its_condition_holds(bookings, sales, make_user, api_for):
    paid, out, hidden = book(status="paid"), book(status="out", days=15), book("hidden")
    manager = make_user("mia", groups=["Managers"])
    theirs, own = Records("Booking", manager), Records("Booking", sales)
    assert theirs.buttons([paid, out, 99]) == {paid: ["reopen"], out: [], 99: []}
    with CaptureQueriesContext(connection) as one:
        own.buttons([out])
    with CaptureQueriesContext(connection) as three:
        assert own.buttons([paid, out, hidden]) == {paid: ["extend"], out: ["extend"], hidden: []}
    assert len(one) == len(three)
    for error, key, name in (
        (PermissionDeniedError, paid, "reopen"),
        (NotFoundError, hidden, "extend"),
        (NotFoundError, out, "remind"),
    ):
        with pytest.raises(error):
            own.press(key, name)
    with pytest.raises(InvalidArgumentError, match="shorter than a month"):
        own.press(out, "extend")
    api, path = api_for(manager), f"data/Booking/{paid}/automations/reopen/"
    assert api("POST", f"{path}?dry_run=true").json()["status"] == "out"
    assert (fired(), bookings.get(paid)["status"]) == ([], "paid")
    token = create_token(manager, scope=TokenScope(read_only=True))
    refused = api_for().client.post(f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})
    assert (refused.status_code, "token" in refused.json()["message"]) == (403, True)
    pressed, again = (api.client.post(f"/api/v1/{path}", headers={"Idempotency-Key": "once"}) for _ in range(2))
    assert (again.json(), again["Change-Set"]) == (pressed.json(), pressed["Change-Set"])
    assert (pressed.json()["status"], pressed["ETag"]) == ("out", api("GET", f"data/Booking/{paid}/")["ETag"])
    assert (api("POST", path).json()["code"], Firing.objects.count()) == ("CONFLICT", 1)
    with pytest.raises(PermissionDeniedError):
        Records("Booking", make_user("max", groups=["Managers"])).undo(pressed["Change-Set"])
    theirs.undo(pressed["Change-Set"])
    assert bookings.get(paid)["status"] == "paid"
    theirs.press(paid, "reopen")
    manager.groups.clear()
    with pytest.raises(PermissionDeniedError):
        theirs.undo(theirs.change_set)
    assert fired() == ["reopen"] * 2
    own.press(key := book(), "extend")
    assert (fired(), bookings.get(key)["days"]) == (["extend", "longer"], 21)


def test_a_schedule_fires_once_for_each_record_and_tick_even_after_a_crash(bookings, monkeypatch):
    for days in (1, 27, 2, 3):
        book(status="out", days=days)
    book()
    uid, fire_batch = current_state().entity_class("Booking").entity.uid, schedules._fire_batch

    def crash_later(*arguments):
        if Firing.objects.exists():
            raise SystemExit
        return fire_batch(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(schedules, "_fire_batch", crash_later)
        with pytest.raises(SystemExit):
            schedules.fire_schedule(uid, "remind", TICK, batch_size=2)
    assert values("Booking", "days") == [6, 27, 2, 3, 1]
    assert "shorter than a month" in Firing.objects.get(record_id=2).refusal
    assert schedules.fire_schedule(uid, "remind", TICK, batch_size=1) == schedules.Fired(2, 0)
    assert schedules.fire_schedule(uid, "remind", TICK) == schedules.Fired(0, 0)
    assert schedules.fire_schedule(uid, "remind", TICK + timedelta(7)) == schedules.Fired(3, 1)
    assert values("Booking", "days") == [11, 27, 12, 13, 1]


def test_an_import_fires_nothing_unless_asked(bookings, tmp_path):
    (path := tmp_path / "rows.csv").write_text("number,days\nA,1\nB,2\n")
    call_command("dynmodel_import", path, into="Booking", yes=True)
    assert fired() == []
    call_command("dynmodel_import", path, into="Booking", yes=True, fire_automations=True)
    assert (fired(), values("Booking", "note")) == (["started"] * 2, [None, None, "new 0", "new 0"])


def test_a_loop_stops_at_its_depth_and_other_entities_pay_nothing(database):
    plain = "entities:\n  - {name: Tag, attributes: [{name: name, type: string}]}\n"

    def queries():
        tags = Records("Tag")
        tags.create({"name": "warm"})
        with CaptureQueriesContext(connection) as captured:
            key = tags.create({"name": "a"})["id"]
            tags.update(key, {"name": "b"})
            records("Tag").filter(pk=key).update(name="c")
            tags.delete(key)
        return len(captured)

    publish_yaml(plain)
    before = queries()
    publish_yaml(
        f"""{plain}
  - name: Step
    attributes: [{{name: left, type: integer}}, {{name: edits, type: integer, default: 0}}]
    automations:
      - {{name: next, trigger: create, when: left > 0, do: [{{create: Step, with: {{left: left - 1}}}}]}}
      - {{name: count, trigger: change, do: [{{set: {{edits: edits + 1}}}}]}}
""",
        confirm=True,
    )
    assert queries() == before
    steps = Records("Step")
    with pytest.raises(InvalidArgumentError, match=r"\(next\).*more than 10 in a row"):
        steps.create({"left": 11})
    steps.create({"left": 10})
    assert values("Step", "left") == list(range(10, -1, -1))
    assert steps.update(records("Step").earliest("pk").pk, {"left": 0})["edits"] == 1


def test_firings_lose_their_values_as_the_log_does(bookings):
    def confirmed(**given):
        bookings.update(key := book(**given), {"status": "confirmed", "days": 0})
        return Firing.objects.get(record_id=key, automation="confirmed")

    def holds(firing):
        firing.refresh_from_db()
        return "message" in firing.steps[1], sorted(change_of(firing)["after"])

    change({"action": "update_entity", "entity": "Booking", "history": {"keep_days": 0}}, confirm=True)
    Records("Customer").create({"name": "Bob", "email": "bob@example.com"})
    finished, late, waiting, moved = confirmed(), confirmed(), confirmed(), confirmed(customer=2)
    everything = ["days", "margin", "note", "status"]
    finish(finished)
    Firing.objects.filter(pk=late.pk).update(occurred_at=F("occurred_at") - timedelta(8))
    prune_history()
    assert [holds(each) for each in (finished, late, waiting)] == [(False, []), (False, []), (True, everything)]
    bookings.update(moved.record_id, {"customer": 1})
    Records("Customer").erase(2)
    assert [holds(each) for each in (moved, waiting)] == [(False, everything), (True, everything)]
    bookings.erase(moved.record_id)
    assert not Firing.objects.filter(record_id=moved.record_id).exists()
    names = ("longer", "extend", "remind")
    change(
        *({"action": "remove_automation", "entity": "Booking", "automation": name} for name in names),
        {"action": "remove_rule", "entity": "Booking", "rule": "short"},
        remove("Booking", "days"),
        confirm=True,
    )
    assert len(Firing.objects.get(pk=waiting.pk).copied_values["after"]) == 4
    purge(True)
    assert len(Firing.objects.get(pk=waiting.pk).copied_values["after"]) == 3
    Firing.objects.update(occurred_at=F("occurred_at") - timedelta(366))
    prune_history()
    assert not Firing.objects.exists()


@pytest.mark.production
def test_writers_at_the_same_moment_fire_an_automation_once(bookings):
    paid, draft, out = book(status="paid"), book(), book(status="out")
    uid = current_state().entity_class("Booking").entity.uid
    presses = race(*[lambda: Records("Booking").press(paid, "reopen")] * 3)
    assert (sum(isinstance(each, ConflictError) for each in presses), fired()) == (2, ["reopen"])
    race(*[lambda: Records("Booking").update(draft, {"status": "confirmed"})] * 3)
    assert fired() == ["confirmed"]
    for add in (
        lambda **values: Records("Line").create(values),
        lambda booking, amount: records("Line").create(booking_id=booking, amount=amount),
    ):
        made = race(*[partial(add, booking=book(), amount=40)] * 3)
        assert ([each for each in made if isinstance(each, Exception)], fired()) == ([], ["large"])
    race(*[lambda: schedules.fire_schedule(uid, "remind", TICK)] * 3)
    assert (fired().count("remind"), bookings.get(out)["days"]) == (2, 6)


def test_a_bulk_load_fires_when_asked_and_hands_its_values_over(database, tmp_path):
    (path := tmp_path / "Guest.csv").write_text("name,nights\nAnn,1\nBob,5\n")
    files = [SourceFile(path.name, path)]
    proposal = propose(files, Options())
    document = read_yaml(proposal.snapshot.candidate_yaml).document
    tell = Automation(name="tell", trigger="create", when="nights > 2", do=[{"webhook": "erp"}])
    edited = apply_operations(document, [SetAutomation(entity=document.entities[0].name, automation=tell)])
    apply_proposal(
        proposal, files, Options(), snapshot=snapshot(write_yaml(edited)), confirm=True, fire_automations=True
    )
    assert change_of(Firing.objects.get())["after"] == {"name": "Bob", "nights": 5}
