"""What a review says of automations."""

import pytest

from dynmodel import receivers
from dynmodel.errors import DynmodelError
from dynmodel.publishing import restore
from dynmodel.records import Records
from dynmodel.review import review, review_restore
from dynmodel.storage.state import current_state
from tests.support.model import edited, publish_yaml, rename, snapshot

MODEL = """
entities:
  - name: Task
    attributes: [{name: title, type: string}, {name: booking, type: reference, to: Booking, inline: true}]
    permissions: {view: [Sales, Crew]}
  - name: Booking
    attributes:
      - {name: day, type: integer}
      - {name: state, type: string}
      - {name: email, type: email}
      - {name: address, type: string, formula: email}
      - {name: cost, type: integer, permissions: {view: [Managers]}}
    permissions: {view: [Sales, Managers]}
    automations: [%s]
"""
MAIL = "{name: tell, trigger: button, groups: [Sales], when: day = 1, do: [{email: address, subject: state}]}"


def found(automations, code, *replaced):
    text = MODEL % automations
    result = review(snapshot(text.replace(*replaced) if replaced else text))
    assert result.valid, result.findings
    return [each for each in result.findings if each.code == code]


def on(trigger, when, *steps, name="a"):
    return f'{{name: {name}, trigger: {trigger}, when: "{when}", do: [{", ".join(steps)}]}}'


@pytest.fixture(autouse=True)
def bookings(database):
    publish_yaml(MODEL % MAIL, confirm=True)
    Records("Booking").create([{"day": 1, "state": "7"}, {"day": 1}, {"day": 5}])


def test_conditions_are_counted_on_the_future_rows_and_only_when_they_change():
    def counts(automations, *replaced):
        return [each.rows for each in found(automations, "RECORDS_MEET_CONDITION", *replaced)]

    step = "{set: {day: 2}}"
    assert counts(MAIL) == []
    assert counts(MAIL.replace("day = 1", "day = 9")) == [0]
    assert counts(on("change", "day = 1", step)) == [2]
    assert counts(on("change", "day >= old(day) and user() is null", step)) == [3]
    assert counts(on("schedule, cron: 0 8 * * 1", "", step)) == [3]
    assert counts(on("delete", "state > 6", "{create: Task}"), "state, type: string", "state, type: integer") == [1]
    renamed = review(edited(rename("Booking", "day", "slot"), rename("Booking", "email", "mail")))
    assert {each.code for each in renamed.findings} <= {"RECEIVER_MISSING", "GROUP_IS_EMPTY"}


def test_sending_more_or_elsewhere_needs_consent_and_so_does_a_restore():
    def asks(automations, *replaced):
        return [each.id for each in found(automations, "SENDS_DATA_OUT", *replaced) if each.severity == "confirm"]

    for same in (MAIL, MAIL.replace("tell", "notify, label: Say"), MAIL.replace("Sales", ""), ""):
        assert asks(same) == [], same
    more = [
        MAIL.replace("email: address", "email: state"),
        MAIL.replace("subject: state", "subject: state, body: cost"),
        MAIL.replace("day = 1", "day > 0"),
        MAIL.replace("Sales", "Sales, Managers"),
        MAIL.replace("button, groups: [Sales]", "change"),
        MAIL.replace("do: [", "do: [{set: {state: email}}, "),
        MAIL.replace("do: [", "do: [{webhook: erp}, "),
        MAIL.replace("do: [", "do: [{agent: enrich}, "),
        f"{MAIL}, {MAIL.replace('tell', 'again')}",
    ]
    ids = [*(each for text in more for each in asks(text)), *asks(MAIL, "formula: email", "formula: state")]
    assert len(set(ids)) == len(more) + 1

    first, hook = current_state().version_id, on("change", "", "{webhook: erp}")
    with pytest.raises(DynmodelError, match="calls the webhook erp"):
        publish_yaml(MODEL % hook)
    publish_yaml(MODEL % hook, confirm=True)
    assert asks(on("change", "day = 1", "{webhook: erp}")) == []
    [wider] = found(hook, "SENDS_DATA_OUT", "- {name: day,", "- {name: pin, type: string}\n      - {name: day,")
    assert "will also get pin" in wider.message

    live = current_state().version_id
    assert "SENDS_DATA_OUT" in [each.code for each in review_restore(first, baseline_version_id=live).findings]
    with pytest.raises(DynmodelError, match="sends an email to address"):
        restore(first, baseline_version_id=live)


def test_missing_receivers_possible_loops_and_hidden_values_are_advice(monkeypatch):
    def says(automations, code):
        findings = found(automations, code)
        assert all(each.severity == "advice" and each.line for each in findings)
        return " ".join(each.message for each in findings)

    monkeypatch.setattr(receivers, "has_mail_server", lambda: False)
    missing = says(on("create", "", "{webhook: erp}", "{agent: nobody}") + f", {MAIL}", "RECEIVER_MISSING")
    assert all(words in missing for words in ("webhook 'erp'", "agent 'nobody'", "no mail server"))
    monkeypatch.setattr(receivers, "has_mail_server", lambda: True)
    assert says(MAIL, "RECEIVER_MISSING") == ""

    up = on("change", "day > old(day)", "{set: {cost: day}}")
    back = on("change", "cost > old(cost)", "{set: {day: cost + 1}}", name="b")
    assert "may set off Booking.b" in says(f"{up}, {back}", "AUTOMATION_MAY_LOOP")
    assert says(on("change", "count(tasks) > old(day)", "{create: Task, with: {booking: id}}"), "AUTOMATION_MAY_LOOP")
    assert says(on("create", "day < 3", "{create: Booking, with: {day: day + 1}}"), "AUTOMATION_MAY_LOOP")
    assert not says(on("create", "day = 1", "{create: Booking, with: {day: 2}}"), "AUTOMATION_MAY_LOOP")
    assert not says(f"{up}, {back.replace('day: cost + 1', 'state: email')}", "AUTOMATION_MAY_LOOP")

    for step, words in {
        "{set: {day: cost}}": "copies from Booking.cost into Booking.day. That is hidden from members of Sales,",
        "{create: Task, with: {title: state}}": "Booking into Task.title. That is hidden from members of Crew,",
        "{email: email, subject: cost}": "sends Booking.cost by email",
        "{webhook: erp}": "may send Booking.cost to the webhook erp",
    }.items():
        assert words in says(on("create", "", step), "REVEALS_HIDDEN_VALUE")
    assert "may send Booking.cost" in says(on("button", "", "{webhook: erp}"), "REVEALS_HIDDEN_VALUE")
    assert "Booking.cost in its `when`" in says(MAIL.replace("day = 1", "cost > 9"), "REVEALS_HIDDEN_VALUE")
    harmless = on("create", "cost > 9", "{set: {cost: cost + day}}", "{create: Task, with: {booking: id}}")
    assert says(harmless, "REVEALS_HIDDEN_VALUE") == ""
