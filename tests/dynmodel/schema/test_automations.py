import pytest

from dynmodel.schema import Document, apply_operations, diff, read_yaml, validate, write_yaml
from dynmodel.schema.groups import groups_named
from dynmodel.schema.merging import merge
from dynmodel.schema.yaml_comments import rewrite_yaml
from tests.support.model import OPERATIONS, remove, rename

PLAIN = """
enumerations: [{name: Status, values: [draft, confirmed, out, paid]}]
entities:
  - name: Task
    attributes:
      - {name: title, type: string, required: true}
      - {name: booking, type: reference, to: Booking}
  - name: Booking
    attributes:
      - {name: number, type: string}
      - {name: email, type: email}
      - {name: status, type: enum, enumeration: Status}
      - {name: edits, type: integer}
      - {name: confirmed_at, type: datetime}
      - {name: twice, type: integer, formula: edits * 2}
      - {name: notes, type: json}
"""
FULL = f"""{PLAIN}\
    automations:
      - name: confirmed
        trigger: change
        when: "status = 'confirmed' and old(status) = 'draft'"
        do:
          - {{set: {{confirmed_at: "now()", edits: null}}}}
          - {{create: Task, with: {{booking: id, title: "concat('Prepare ', number)"}}}}
          - {{webhook: erp}}
          - {{email: email, subject: "concat('Booking ', number)", body: "if(in_group('Sales'), 'Yes', 'No')"}}
          - {{agent: enrich}}
      # For mistakes.
      - {{name: reopen, trigger: button, label: {{en: Reopen, de: Öffnen}}, groups: [Managers],
         do: [{{set: {{status: "'out'"}}}}]}}
      - {{name: remind, trigger: schedule, cron: "0 8 * * 1", do: [{{webhook: erp}}]}}
"""


def read(text, baseline=None):
    return read_yaml(text).with_uids(baseline or Document()).document


def edit(document, *operations):
    return apply_operations(document, OPERATIONS.validate_python(operations))


def setting(**automation):
    return {"action": "set_automation", "entity": "Booking", "automation": automation}


def findings(*automations):
    source = read_yaml(f"{PLAIN}    automations: [{', '.join(automations)}]").with_uids(Document())
    return source.locate(validate(source.document))


def test_the_key_is_read_and_written_and_is_absent_otherwise():
    document = read(FULL)
    assert validate(document) == []
    assert read(text := write_yaml(document)) == document
    assert "- {create: Task, with: {booking: id, title: " in text
    assert groups_named(document.entities) == {"Managers", "Sales"}
    assert {"de": "Öffnen", "en": "Reopen"} in list(document.labels())
    assert "automations" not in write_yaml(read(PLAIN))


@pytest.mark.parametrize(
    ("automation", "said"),
    [
        ("trigger: change, when: number, do: [{webhook: a}]", "must be true or false"),
        ("trigger: change, do: []", "needs 1 to 20 steps"),
        ("trigger: change, do: [{}]", "a step with nothing to do"),
        ("trigger: change, do: [{webhook: a, agent: b}]", "`webhook` and `agent`"),
        ("trigger: change, do: [{webhook: a, subject: number}]", "`subject` in a step that is no `email`"),
        ("trigger: change, do: [{webhook: 'https://example.com'}]", "DYNMODEL_WEBHOOKS"),
        ("trigger: change, groups: [A], do: [{webhook: a}]", "only with `trigger: button`"),
        ("trigger: button, cron: '* * * * *', do: [{webhook: a}]", "only with `trigger: schedule`"),
        ("trigger: schedule, do: [{webhook: a}]", "needs a `cron`"),
        ("trigger: schedule, cron: '61 * * * *', do: [{webhook: a}]", "Bad minute"),
        ("trigger: schedule, cron: '* * * * * *', do: [{webhook: a}]", "Wrong number of fields"),
        ("trigger: schedule, cron: '0 0 30 2 *', do: [{webhook: a}]", "Bad day-of-month"),
        ("trigger: delete, do: [{set: {edits: 1}}]", "a record that is deleted"),
        ("trigger: delete, do: [{create: Task, with: {title: number, booking: id}}]", "Nothing can link"),
        ("trigger: create, do: [{set: {edit: 1}}]", "Did you mean 'edits'?"),
        ("trigger: create, do: [{set: {edits: number}}]", "the attribute holds a number"),
        ("trigger: create, do: [{set: {edits: next_number()}}]", "no meaning here"),
        ("trigger: create, do: [{set: {twice: 1}}]", "its own formula"),
        ("trigger: create, do: [{set: {notes: notes}}]", "of type json"),
        ("trigger: create, do: [{create: Tasks}]", "Did you mean 'Task'?"),
        ("trigger: create, do: [{create: Task}]", "without the required title"),
        ("trigger: create, do: [{email: edits, subject: number}]", "an address as text"),
        ("trigger: create, do: [{email: email}]", "no `subject`"),
        ("trigger: create, do: [{create: Booking}]", "Booking.a sets off Booking.a"),
    ],
)
def test_what_makes_no_sense_is_a_finding_at_its_line(automation, said):
    (finding,) = findings(f"{{name: a, {automation}}}")
    assert said in finding.message
    assert finding.line == PLAIN.count("\n") + 1


def test_loops_that_cannot_end_are_found_and_others_pass():
    def on_change(name, assignment, when=""):
        return f'{{name: {name}, trigger: change, when: "{when}", do: [{{set: {{{assignment}}}}}]}}'

    counts, stamps = on_change("a", "edits: edits + 1"), on_change("b", "confirmed_at: now()")
    there, back = on_change("c", "edits: 2", "edits = 1"), on_change("d", "edits: 1", "edits = 2")
    assert [each.code for each in findings(counts, stamps)] == ["AUTOMATION_LOOP"]
    assert [each.code for each in findings(there, back)] == ["AUTOMATION_LOOP"]
    assert findings(counts, there, on_change("e", "number: upper(number)")) == []


def test_renames_are_followed_by_operation_and_by_hand_and_told_once():
    before = read(FULL)
    after = edit(
        before,
        rename("Booking", "status", "state"),
        rename("Booking", "number", "code"),
        rename("Task", "title", "heading"),
        {"action": "rename_entity", "entity": "Task", "new_name": "Job"},
        {"action": "rename_enum_value", "enumeration": "Status", "value": "out", "new_name": "away"},
    )
    confirmed, reopen, _ = after.entities[1].automations
    assert validate(after) == []
    assert confirmed.when == "state = 'confirmed' and old(state) = 'draft'"
    assert confirmed.do[1].as_json() == {
        "create": "Job",
        "with": {"booking": "id", "heading": "concat('Prepare ', code)"},
    }
    assert reopen.do[0].set == {"state": "'away'"}
    assert {change.kind for change in diff(before, after)} == {"renamed"}
    text = write_yaml(before)
    for old, new in {"status": "state", "number": "code", "title": "heading", "Task": "Job", "out": "away"}.items():
        text = text.replace(f"name: {old}", f"name: {new}")
    assert read(text, before) == after


def test_what_an_automation_uses_cannot_go_unnoticed():
    document = read(FULL)
    value = {"action": "remove_enum_value", "enumeration": "Status", "value": "out"}
    for operation in (remove("Booking", "confirmed_at"), {"action": "remove_entity", "entity": "Task"}, value):
        assert "The automation " in validate(edit(document, operation))[0].message
    merged = edit(document, value | {"merge_into": "paid"})
    assert merged.entities[1].automations[1].do[0].set == {"status": "'paid'"}


def test_edits_are_told_merged_and_keep_their_comments():
    base = read(FULL)
    mine = edit(base, setting(name="tell", trigger="delete", when="edits > 1", do=[{"webhook": "crm"}]))
    assert [change.message for change in diff(base, mine)] == [
        "Change entity Booking: add the automation tell (on delete when edits > 1, call the webhook crm)"
    ]
    gone = {"action": "remove_automation", "entity": "Booking", "automation": "confirmed"}
    theirs = edit(base, gone, rename("Booking", "edits", "count"))
    merged, conflicts = merge(base, mine, theirs)
    assert conflicts == []
    assert [(each.name, each.when) for each in merged.entities[1].automations] == [
        ("reopen", None),
        ("remind", None),
        ("tell", "count > 1"),
    ]
    assert "# For mistakes.\n  - name: reopen" in rewrite_yaml(FULL, base, theirs)
    again = edit(theirs, setting(**base.entities[1].automations[0].as_json()), rename("Booking", "count", "edits"))
    assert "the order of its automations" in diff(base, again)[0].message
