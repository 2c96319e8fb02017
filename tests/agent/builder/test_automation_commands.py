"""Automations, as the planners make them."""

import pytest

from agent.builder.planners.interface import PlannerError
from agent.builder.trials.cases import BUILT_IN, read_cases
from agent.builder.trials.expectations import unmet
from dynmodel.schema import apply_operations
from dynmodel.schema.operations import Reorder
from tests.agent.builder.test_command_planner import reply
from tests.agent.builder.test_view_commands import after
from tests.dynmodel.schema.test_views_and_reports import BASE


def automations(document):
    return [each.as_json() for each in document.entities[1].automations]


def test_an_automation_is_split_only_at_words_and_commas_outside_its_formulas():
    document = after(
        'set automation Mark paid of booking to button for Sales and "Research and development" '
        "when customer.city != ' then when ' then set Status = 'paid', total = round(total, 1) "
        "then create customer with city = concat('a, b = ', status) then webhook erp then agent enrich "
        "then email customer.city subject 'A body b' body 'Dear subject x';"
        "set automation weekly of Booking to on schedule 0 8 * * 1,4 then webhook erp"
    )
    assert automations(document) == [
        {
            "name": "mark_paid",
            "label": "Mark paid",
            "trigger": "button",
            "groups": ["Sales", "Research and development"],
            "when": "customer.city != ' then when '",
            "do": [
                {"set": {"status": "'paid'", "total": "round(total, 1)"}},
                {"create": "Customer", "with": {"city": "concat('a, b = ', status)"}},
                {"webhook": "erp"},
                {"agent": "enrich"},
                {"email": "customer.city", "subject": "'A body b'", "body": "'Dear subject x'"},
            ],
        },
        {"name": "weekly", "trigger": "schedule", "cron": "0 8 * * 1,4", "do": [{"webhook": "erp"}]},
    ]
    assert "automation weekly: on schedule" in reply("describe Booking", document).text
    turned = apply_operations(document, [Reorder(parts="automations", owner="Booking", names=("weekly",))])
    assert automations(turned) == automations(document)[::-1]
    rest = after(
        "set automation mark paid of Booking to on delete then agent a; remove automation weekly of Booking", document
    )
    assert automations(rest) == [
        {"name": "mark_paid", "label": "Mark paid", "trigger": "delete", "do": [{"agent": "a"}]}
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("sometimes then webhook erp", "cannot read the trigger"),
        ("on change", "needs a step"),
        ("on change then email customer.city", "cannot read the step"),
        ("on change then set total", "ATTRIBUTE = FORMULA"),
        ("on change then set total = 1, total = 2", "two values"),
    ],
)
def test_what_cannot_be_read_is_answered_with_its_form(text, problem):
    with pytest.raises(PlannerError, match=problem):
        reply(f"set automation a of Booking to {text}", BASE)


def test_the_trial_cases_can_be_met_and_are_not_met_already():
    answers = {
        "stamp-on-change": "on change when status = 'shipped' then set delivered = today()",
        "button-for-a-group": "button for Managers when status = 'new' then set status = 'cancelled'",
        "webhook-on-change": "on change when status = 'paid' then webhook erp",
        "weekly-email": "on schedule 0 8 * * 1 when status = 'new' then email customer.email subject 'Please pay'",
    }
    cases = read_cases(BUILT_IN.read_text(encoding="utf-8"))
    for case, before in (each for each in cases if each[0].kind == "automations"):
        assert list(unmet(case.expect, before, before))
        answered = after(f"set automation a of Order to {answers.pop(case.id)}", before)
        assert list(unmet(case.expect, before, answered)) == []
    assert not answers
