"""Views and reports, as the planners make and see them."""

from types import SimpleNamespace

import pytest

from agent.builder.evaluators.draft_quality import _unplanned
from agent.builder.graph import _steps
from agent.builder.planners.interface import PlannerError
from agent.builder.planners.language_model import model_view
from agent.builder.trials.cases import BUILT_IN, read_cases
from agent.builder.trials.expectations import unmet
from dynmodel.schema import apply_operations, validate
from dynmodel.schema.uids import assign_uids
from tests.agent.builder.test_command_planner import reply
from tests.dynmodel.schema.test_views_and_reports import BASE


def after(text, document=BASE):
    result = apply_operations(document, reply(text, document).operations)
    assert validate(result) == []
    return assign_uids(result, document)


def test_a_report_is_split_only_at_words_and_commas_outside_its_formulas():
    text = (
        "set report Sales by town of booking to round(avg(total), 1), sum(total where status = 'paid') "
        "by concat(customer.city, ' by ', 'x'), status where customer.city in ('a, b', 'as bar') as a line chart"
    )
    assert after(text).reports[-1].as_json() == {
        "name": "sales_by_town",
        "label": "Sales by town",
        "of": "Booking",
        "where": "customer.city in ('a, b', 'as bar')",
        "by": ["concat(customer.city, ' by ', 'x')", "status"],
        "values": ["round(avg(total), 1)", "sum(total where status = 'paid')"],
        "chart": "line",
    }


def test_a_command_changes_one_part_of_the_views_and_keeps_the_rest():
    commands = "set view late of Booking to all records; clear grouping of Booking.Late; clear columns of Booking"
    views, before = after(commands).entities[1].views, BASE.entities[1].views
    assert views.list.saved[0].as_json() == {"label": "Late", "ordering": ["-ends"]}
    assert (views.board, views.calendar, views.list.totals) == (before.board, before.calendar, ("total",))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("set board of Booking to status, customer", "takes one attribute"),
        ("set ordering of Booking.Lat to ends", "Did you mean 'Late'"),
        ("set report r of Booking to count() as pie", "'pie' will not do for chart"),
        ("remove report revenu", "Did you mean 'revenue'"),
    ],
)
def test_a_command_that_does_not_fit_says_why(text, words):
    with pytest.raises(PlannerError, match=words):
        reply(text, BASE)


def test_describe_lists_views_and_reports():
    text = reply("describe Booking", BASE).text
    wanted = ("unit EUR", "saved view 'Late'", "board by status", "calendar from starts to ends", "report revenue")
    assert [each for each in wanted if each not in text] == []


def test_the_language_model_sees_the_reports_of_the_entities_that_it_sees(monkeypatch):
    assert "name: revenue" in model_view.ModelView(BASE, "").sections()["current_model"]
    monkeypatch.setattr(model_view, "MAX_WHOLE", 100)
    assert "name: revenue" in model_view.ModelView(BASE, "bookings").sections()["current_model"]
    sections = model_view.ModelView(BASE, "customers").sections()
    assert ("revenue" in sections["current_model"], "revenue of Booking" in sections["model_index"]) == (False, True)


@pytest.mark.parametrize(
    "text", ["merge out into paid in State", "remove entity Booking", "rename report open to due", "remove report open"]
)
def test_what_a_step_does_to_reports_counts_as_planned(text):
    plan = SimpleNamespace(steps=_steps(reply(text, BASE)))
    assert list(_unplanned(BASE, after(text), plan)) == []
    assert list(_unplanned(BASE, after(text), None))


def test_the_built_in_cases_on_screens_can_be_met_and_missed():
    solutions = {
        "unit-and-photo": "set unit of Product.price to EUR; add photo (file, accept image) to Product",
        "board-and-calendar": "set board of Order to status; set calendar of Order to delivered",
        "saved-view-and-totals": (
            "set view Due of Order to status = 'paid'; set ordering of Order.Due to placed; "
            "set totals of OrderLine to quantity"
        ),
        "monthly-report": "set report n of Order to count() by month(placed) where status != 'cancelled' as bar",
    }
    cases = {case.id: (case.expect, model) for case, model in read_cases(BUILT_IN.read_text(encoding="utf-8"))}
    for name, commands in solutions.items():
        expect, before = cases[name]
        assert list(unmet(expect, before, after(commands, before))) == []
        assert list(unmet(expect, before, before))
