"""`old()`, `on_save` and `locked`. What every path does alike is in test_write_paths.py."""

from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F, ProtectedError

from dynmodel.errors import InvalidArgumentError, ProtectedRecordError
from dynmodel.host import get_entity_class, save_record, writing
from dynmodel.records import Records, read_changes
from dynmodel.schema import ModelInvalidError
from tests.support.model import publish_yaml, records, values

BILLING = """
enumerations: [{name: Status, values: [open, paid]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes: [{name: name, type: string}]
  - name: Invoice
    attributes:
      - {name: name, type: string}
      - {name: status, type: enum, enumeration: Status, default: open}
      - {name: amount, type: integer}
      - {name: customer, type: reference, to: Customer, on_delete: cascade}
      - {name: topic, type: reference, to: Tag, on_delete: set_null, reverse: about}
      - {name: tags, type: many, to: Tag, reverse: invoices}
      - {name: author, type: reference, to: auth.User, default_formula: user(), on_delete: set_null, reverse: written}
      - {name: stamp, type: string, on_save: "concat('#', id, '.', revision)"}
      - {name: revision, type: integer, required: true, on_save: "coalesce(old(revision), 0) + 1"}
      - {name: editor, type: reference, to: auth.User, on_save: user(), on_delete: set_null}
      - {name: total, type: integer, on_save: sum(lines.qty) + count(tags)}
    locked: status = 'paid' and not in_group('Auditors')
    rules:
      - {name: only_up, check: "amount >= old(amount) or in_group('Managers')", message: It may only rise}
      - {name: small, check: sum(lines.qty) <= 100, message: Too many}
      - {name: keeps_topic, check: "name != 'strict' or old(topic) is null or topic is not null", message: Keep it}
    permissions: {add: [Clerks], change: [Clerks], delete: [Clerks]}
  - name: Line
    attributes:
      - {name: invoice, type: reference, to: Invoice, inline: true, on_delete: cascade}
      - {name: qty, type: integer}
      - {name: note, type: string}
    rules: [{name: positive, check: qty > 0, message: At least one}]
    permissions: {add: [Clerks], change: [Clerks], delete: [Clerks]}
  - name: Remark
    attributes: [{name: line, type: reference, to: Line, inline: true, on_delete: cascade}]
"""


@pytest.fixture
def clerk(make_user):
    """Has written the invoice A, with a line, a customer, a topic and a tag, and the empty invoice B."""
    publish_yaml(BILLING)
    user = make_user("clerk", groups=["Clerks"])
    Records("Tag").create([{"name": name} for name in ("red", "blue", "green")])
    Records("Customer").create({"name": "Ann"})
    Records("Invoice", user).create([{"name": "A", "amount": 5, "customer": 1, "topic": 1, "tags": [2]}, {"name": "B"}])
    Records("Line").create([{"invoice": 1, "qty": 2}, {"invoice": 2, "qty": 3}])
    return user


def worked_out(key=1):
    record = Records("Invoice").get(key)
    return tuple(record[name] for name in ("stamp", "revision", "editor", "total"))


def test_on_save_follows_each_save_that_changes_something_and_is_never_typed(clerk, root):
    invoices = Records("Invoice", root)
    assert worked_out() == ("#1.1", 1, clerk.pk, 1)

    invoices.update(1, invoices.get(1) | {"revision": "no number", "stamp": None}, whole=True)
    assert worked_out() == ("#1.1", 1, clerk.pk, 1)

    invoices.update(1, {"tags": [1, 2], "revision": 9})
    assert worked_out() == ("#1.2", 2, root.pk, 4)
    assert invoices.history(1).results[0]["before"] == {
        "tags": [2],
        "stamp": "#1.1",
        "revision": 1,
        "editor": clerk.pk,
        "total": 1,
    }


def test_an_undo_works_on_save_out_again_and_finds_no_conflict_in_it(clerk, root):
    invoices = Records("Invoice", clerk)
    invoices.create({"name": "C"})
    sets = [invoices.change_set]
    for edit in ({"name": "D"}, {"topic": 3}):
        invoices.update(3, edit)
        sets.append(invoices.change_set)

    [change] = Records("Invoice", root).undo(sets[1])["changes"]

    assert change["after"] == {"name": "C", "stamp": "#3.4", "revision": 4, "editor": root.pk}
    invoices.undo(sets[2])
    removal = invoices.undo(sets[0])["change_set"]
    assert values("Invoice", "name") == ["A", "B"]
    invoices.undo(removal)
    assert worked_out(3) == ("#3.5", 5, clerk.pk, 0)


def test_an_undo_is_held_to_a_rule_with_old_and_the_actor(clerk, make_user):
    invoices = Records("Invoice", clerk)
    invoices.update(1, {"amount": 6})

    with pytest.raises(InvalidArgumentError, match="It may only rise"):
        invoices.undo(invoices.change_set)

    Records("Invoice", make_user("boss", groups=["Clerks", "Managers"])).undo(invoices.change_set)
    assert values("Invoice", "amount") == [5, None]


def test_a_record_that_a_delete_changes_is_saved_once_and_checked_with_old(clerk, root):
    Records("Invoice").update(1, {"name": "strict", "tags": [1, 2]})
    with pytest.raises(ProtectedRecordError, match="Keep it"):
        Records("Tag").delete(1)

    Records("Invoice").update(1, {"name": "A"})
    Records("Tag", root).delete(1)
    assert worked_out() == ("#1.4", 4, root.pk, 3)

    with writing(actor=root):
        root.delete()
    assert worked_out() == ("#1.5", 5, None, 3)


def test_the_orm_works_out_on_save_and_defaults_for_the_actor(clerk, root):
    model = get_entity_class("Invoice")
    with writing(actor=root):
        invoice = model.objects.create(name="C", revision=7)
        [bulk] = model.objects.bulk_create([model(name="D")])
    assert (invoice.author_id, invoice.stamp, bulk.stamp) == (root.pk, "#3.1", "#4.1")

    invoice.revision = 50
    invoice.save()
    model.objects.filter(pk=3).update(revision=60)
    assert worked_out(3) == ("#3.1", 1, root.pk, 0)

    invoice.name = "E"
    invoice.save(update_fields=["name"])
    assert (invoice.revision, invoice.editor_id) == (2, None)
    invoice.tags.add(1)
    model.objects.filter(pk=3).update(amount=F("id"))
    assert worked_out(3) == ("#3.4", 4, None, 1)
    assert [each["after"]["revision"] for each in Records("Invoice").history(3).results] == [4, 3, 2, 1]


def test_old_gives_a_value_of_every_kind(database):
    kinds = {
        "string": ("a", "b"),
        "decimal": ("1.50", "2.25"),
        "float": (0.1, 0.2),
        "boolean": (False, True),
        "date": ("2026-01-02", "2026-01-03"),
        "time": ("10:00:00", "11:00:00"),
        "datetime": ("2026-01-02T10:00:00Z", "2026-01-02T11:00:00Z"),
        "uuid": ("1" * 8 + "-1111" * 3 + "-" + "1" * 12, "2" * 8 + "-2222" * 3 + "-" + "2" * 12),
        "enum, enumeration: Status": ("open", "paid"),
        "reference, to: Thing": (1, 2),
    }
    attributes = [
        f"{{name: v{at}, type: {kind}}}, {{name: was{at}, type: {kind}, on_save: old(v{at})}}"
        for at, kind in enumerate(kinds)
    ]
    publish_yaml(f"""
enumerations: [{{name: Status, values: [open, paid]}}]
entities:
  - name: Thing
    attributes: [{", ".join(attributes)}, {{name: data, type: json}}, {{name: scan, type: file}},
      {{name: had, type: boolean, on_save: "old(data) is not null and old(scan) is not null"}}]
""")
    things = Records("Thing")
    things.create([{}, {}])
    first, second = ({f"v{at}": pair[side] for at, pair in enumerate(kinds.values())} for side in (0, 1))
    made = things.create(first | {"data": {"a": 1}, "scan": SimpleUploadedFile("a.txt", b"a")})
    changed = things.update(3, second)

    assert {made[f"was{at}"] for at in range(len(kinds))} == {None}
    assert [changed[f"was{at}"] for at in range(len(kinds))] == [made[name] for name in first]
    assert (made["had"], changed["had"]) == (False, True)


def test_a_result_that_does_not_fit_refuses_the_write(database):
    publish_yaml("""
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Note
    attributes:
      - {name: tag, type: reference, to: Tag, on_delete: set_null}
      - {name: code, type: string, length: 3, required: true, unique: true, on_save: upper(tag.name)}
""")
    Records("Tag").create([{"name": "red"}, {"name": "blue"}])
    assert Records("Note").create({"tag": 1})["code"] == "RED"

    for tag in (None, 1, 2):
        with pytest.raises(InvalidArgumentError) as refusal:
            Records("Note").create({"tag": tag})
        assert list(refusal.value.fields) == ["code"]
    with pytest.raises(ProtectedRecordError, match="Code: This is required"):
        Records("Tag").delete(1)
    with pytest.raises(ModelInvalidError, match="which no formula gives"):
        publish_yaml("entities: [{name: Box, attributes: [{name: boxes, type: many, to: Box, on_save: id}]}]")


def test_nothing_changes_a_locked_record_or_its_inline_children(clerk, api):
    Records("Remark").create({"line": 1})
    Records("Invoice").update(1, {"status": "paid"})
    last = read_changes(size=200).results[-1]["sequence"]

    for method, path, body in [
        ("PATCH", "Invoice/1/", {"status": "open"}),
        ("PATCH", "Invoice/1/", {"tags": []}),
        ("PATCH", "Invoice/1/", {"amount": "no number"}),
        ("DELETE", "Invoice/1/", None),
        ("POST", "Invoice/1/erase/", {}),
        ("POST", "Line/", {"invoice": 1, "qty": 1}),
        ("PATCH", "Line/1/", {"qty": 1}),
        ("PATCH", "Line/1/", {"invoice": 2}),
        ("PATCH", "Line/2/", {"invoice": 1}),
        ("DELETE", "Line/1/", None),
        ("POST", "Remark/", {"line": 1}),
        ("DELETE", "Remark/1/", None),
        ("DELETE", "Customer/1/", None),
        ("DELETE", "Tag/1/", None),
        ("DELETE", "Tag/2/", None),
    ]:
        error = api.json(method, f"data/{path}", body, expect=409)
        assert error["code"] == "PROTECTED"
        assert "“A” is locked because of its Status (Paid)." in error["message"], (method, path)

    invoice, lines = records("Invoice").get(pk=1), records("Line")
    invoice.name = "Z"
    for write in (
        invoice.save,
        lambda: save_record(invoice),
        lambda: invoice.tags.add(3),
        lambda: records("Tag").get(pk=2).invoices.clear(),
        lambda: lines.create(invoice_id=1),
        lambda: lines.bulk_create([lines.model(invoice=invoice)]),
        lambda: lines.update(qty=9),
        lambda: lines.filter(pk=2).update(invoice=1),
    ):
        with pytest.raises(ProtectedRecordError):
            write()
    for delete in (invoice.delete, clerk.delete):
        with pytest.raises(ProtectedError, match="is locked"):
            delete()

    api.json("PUT", "data/Invoice/1/", api.json("GET", "data/Invoice/1/"))
    assert not read_changes(after=last).results
    api.json("PATCH", "data/Line/2/", {"qty": 1})


def test_an_undo_passes_a_lock_and_the_lock_may_ask_who_acts(clerk, make_user):
    invoices, lines = Records("Invoice", clerk), Records("Line", clerk)
    lines.delete(1)
    invoices.update(1, {"status": "paid"})

    Records("Invoice", make_user("audit", groups=["Clerks", "Auditors"])).update(1, {"name": "Seen"})
    lines.undo(lines.change_set)
    invoices.undo(invoices.change_set)

    assert (values("Line", "qty"), values("Invoice", "status")) == ([2, 3], ["open", "open"])


def test_a_refusal_names_no_locked_record_that_the_user_may_not_see(make_user):
    publish_yaml("""
entities:
  - name: Tag
    attributes: [{name: name, type: string}, {name: secret, type: boolean, permissions: {view: []}}]
    locked: secret
    permissions: {change: [Clerks], delete: [Clerks]}
  - name: Deal
    attributes: [{name: name, type: string}, {name: tag, type: reference, to: Tag, on_delete: set_null}]
    locked: "true"
""")
    Records("Tag").create([{"name": "red"}, {"name": "blue", "secret": True}])
    Records("Deal").create({"name": "Merger", "tag": 1})
    tags = Records("Tag", make_user("clerk", groups=["Clerks"]))

    with pytest.raises(ProtectedRecordError, match=r"A record that you may not see is locked\."):
        tags.delete(1)
    with pytest.raises(ProtectedRecordError, match=r"“blue” is locked\."):
        tags.delete(2)


def test_a_broken_rule_stops_only_the_edits_of_what_it_reads(clerk):
    lines, invoices = Records("Line"), Records("Invoice")
    records("Line").filter(pk=1).update(qty=-1)
    records("Line").filter(pk=2).update(qty=500)

    for each, key, edit in ((lines, 1, {"note": "seen", "qty": -1}), (invoices, 2, {"name": "Big"})):
        each.update(key, edit)
        each.undo(each.change_set)
    line = records("Line").get(pk=1)
    line.note = "by host"
    save_record(line)

    with pytest.raises(InvalidArgumentError, match="At least one"):
        lines.update(1, {"qty": Decimal(-2)})
    lines.update(1, {"qty": 1})
    with pytest.raises(InvalidArgumentError, match="At least one"):
        lines.undo(lines.change_set)


def test_save_record_checks_what_its_transaction_has_written_before(clerk):
    def add_line():
        with writing():
            records("Line").create(invoice_id=1, qty=200)
            save_record(records("Invoice").get(pk=1))

    with pytest.raises(ValidationError, match="Too many"):
        add_line()
