"""The built-in evaluators and `dynmodel eval` pass a right draft and fail a wrong one."""

import json
from collections import Counter
from io import BytesIO, StringIO, TextIOWrapper

import pytest
from django.core.management import CommandError, call_command

from agent.builder.evaluators import DraftQuality, RequestFidelity
from agent.builder.service_types import Plan
from agent.builder.trials.cases import BUILT_IN, Expectations, read_cases
from agent.builder.trials.expectations import unmet
from agent.evaluation import EvaluationClient, Subject
from agent.evaluation.subjects import load_subject
from agent.evaluation.testing import EvaluatorTestKit
from dynmodel.schema import Document, Snapshot, read_yaml
from dynmodel.schema.uids import assign_uids
from tests.agent.evaluation.test_evaluators import outcome, triggered
from tests.support import shop
from tests.support.language_model import Call, Text, plan

START = """
entities:
  - {name: Customer, attributes: [{name: name, type: string}, {name: price, type: float}]}
  - {name: Order, attributes: [{name: number, type: string}%s]%s}
"""


def subject(attribute="", keys="", draft=None):
    step = {
        "id": "1",
        "action": "add_attribute",
        "entity": "Order",
        "label": "",
        "arguments": {"text": attribute + keys},
    }
    return Subject(
        input="Add it",
        starting_yaml=START % ("", ""),
        draft=Snapshot(candidate_yaml=draft or START % (attribute and f", {attribute}", keys and f", {keys}")),
        plan=Plan(title="", summary="", steps=[step]),
    )


@pytest.mark.parametrize(
    ("judged", "label", "words"),
    [
        (subject("{name: customer, type: reference, to: Customer}"), "sound", "is valid"),
        (subject("{name: buyer, type: reference, to: Nobody}"), "valid", "Nobody"),
        (subject(draft="entities: ["), "valid", "not valid YAML"),
        (subject(draft=START.replace(", {name: price, type: float}", "") % ("", "")), "scope", "Customer.price"),
        (subject("{name: unit_price, type: float}"), "types", "exact decimal"),
        (subject("{name: phone, type: integer}"), "types", "zeros"),
        (subject("{name: customer_id, type: integer}"), "references", "reference to Customer"),
        (subject("{name: paid, type: boolean}", "display: paid"), "display", "cannot tell them apart"),
    ],
)
def test_draft_quality(judged, label, words):
    verdict = EvaluatorTestKit(DraftQuality, judged).run().verdict
    assert (verdict.passed, verdict.label, words in verdict.explanation) == (label == "sound", label, True)


def test_a_draft_is_judged_by_default_and_can_be_after_its_session_has_closed(chat, settings):
    settings.DYNMODEL = {"EVALUATORS": {"draft-quality": {"enabled": True}}}
    good, _ = chat.finish(shop.FIRST_COMMANDS)
    draft = chat.service.get_draft_model(**good)
    renamed, _ = chat.finish("rename Customer to Client; rename Order.status to state", editor_snapshot=draft)
    bad, _ = chat.finish("add price (float) to Order", editor_snapshot=draft)
    none, _ = chat.finish("help")
    chat.service.close_conversation_session(conversation_id=chat.conversation_id)
    verdicts = [triggered(run["run_id"])[0] for run in (good, renamed, bad, none)]
    assert [(each.passed, each.label) for each in verdicts] == [
        (True, "sound"),
        (True, "sound"),
        (False, "types"),
        (None, None),
    ]
    judged = load_subject(good["run_id"])
    assert (judged.input, judged.draft, judged.outcome) == (shop.FIRST_COMMANDS, draft, "DRAFT_READY")
    assert ([turn.role for turn in judged.transcript], judged.plan.steps[0].entity) == (
        ["USER", "ASSISTANT"],
        "Customer",
    )
    assert "no language model" in outcome(EvaluationClient().start("request-fidelity", good["run_id"])).reason


def judgements(*met):
    listing = Text(f"```json\n{json.dumps({'requirements': [f'Point {each}' for each in range(len(met))]})}\n```")
    return [listing, *(Text(json.dumps({"reason": "So it is.", "met": each})) for each in met)]


def test_request_fidelity_checks_each_requirement_and_asks_a_person_only_when_it_matters(language_model):
    language_model.say(*judgements("yes", "unsure"), *judgements("no", "unsure"), Text("Looks good!"))
    judged = subject("{name: due, type: date}")
    kit = EvaluatorTestKit(RequestFidelity, judged, config={"model": "judge"}).run()
    assert (kit.steps_taken[1:], "Point 1" in kit.review_prompt) == (
        ["list_requirements", "check", "check", "combine"],
        True,
    )
    assert ("Add attribute Order.due" in language_model.prompt(), language_model.requests[0]["model"]) == (
        True,
        "judge",
    )
    verdict = kit.answer("yes", "root").run().verdict
    assert (verdict.passed, verdict.score, verdict.attributes["requirements"][1]["reviewer"]) == (True, 1, "root")
    verdict = EvaluatorTestKit(RequestFidelity, judged).run().verdict
    assert (verdict.passed, verdict.explanation) == (False, "- Not met: Point 0 (So it is.)")
    with pytest.raises(Exception, match="JSON"):
        EvaluatorTestKit(RequestFidelity, judged).run()


def add(name, type):
    return plan({"action": "add_attribute", "entity": "Customer", "attribute": {"name": name, "type": type}})


def run_eval(*arguments):
    out = StringIO()
    call_command("dynmodel_eval", *arguments, stdout=out)
    return out.getvalue()


def test_eval_reports_on_the_planner_without_a_database(language_model, capsys):
    language_model.say(add("name", "string"), add("telephone", "string"), Call("out_of_scope", {"text": "No."}))
    report = json.loads(run_eval("--only", "add-attribute", "--only", "poem", "--json", "--min-pass-rate", "1"))
    assert [report[key] for key in ("planner", "pass_rate", "repairs", "model_calls")] == ["scripted", 1, 1, 3]
    assert report["input_tokens"] > 0
    assert "2/2" in capsys.readouterr().err
    language_model.say(add("phone", "integer"), add("poem", "text"))
    assert "FAIL add-attribute: Customer has no attribute with" in run_eval("--only", "add-attribute")
    with pytest.raises(CommandError, match=r"0\.0% is below 50\.0%"):
        run_eval("--only", "poem", "--min-pass-rate", "0.5")


def test_the_report_is_printed_in_any_locale(tmp_path):
    (file := tmp_path / "cases.yaml").write_text("cases: [{id: café, request: hello}]", encoding="utf-8")
    call_command("dynmodel_eval", str(file), stdout=(out := TextIOWrapper(BytesIO(), "ascii", write_through=True)))
    assert b"FAIL caf\\xe9" in out.buffer.getvalue()


def test_no_built_in_case_that_wants_a_draft_is_met_by_doing_nothing():
    cases = read_cases(BUILT_IN.read_text(encoding="utf-8"))
    assert (len(cases), len(Counter(case.kind for case, _ in cases))) == (47, 6)
    wanting = [(case, start) for case, start in cases if case.expect.outcome == ["DRAFT_READY"]]
    assert [case.id for case, start in wanting if not list(unmet(case.expect, start, start))] == []


def test_expectations_accept_other_designs_and_refuse_lost_data():
    def problems(draft, **expect):
        before = assign_uids(read_yaml(START % ("", "")).document, Document())
        return list(unmet(Expectations(**expect), before, assign_uids(read_yaml(draft).document, before)))

    link = {"links": [{"of": "Order", "to": "client|customer", "many": True}]}
    between = (
        "  - {name: Share, attributes: [{name: a, type: reference, to: Order}, "
        "{name: b, type: reference, to: Customer}]}"
    )
    assert problems(START % (", {name: x, type: many, to: Customer}", ""), **link) == []
    assert problems(START % ("", "") + between, **link, changes_only=[]) == []
    assert problems(START % (", {name: x, type: reference, to: Customer}", ""), **link, changes_only=[]) == [
        "Order is not linked to many of client|customer.",
        "Order should have stayed as it was: Add attribute Order.x (reference to Customer)",
    ]
    assert problems(START.replace("number", "code") % ("", ""), renames={"Order.number": "code"}) == [
        "Order.number was not renamed to code.",
        "Nobody asked for this: Remove attribute Order.number",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Expected a map"),
        ("cases: [", "not valid YAML"),
        ("cases:\n- id: a\n  request: b\n  expects: {}", "Line 4: cases.0.expects"),
        ("cases: [{id: a, request: b}, {id: a, request: c}]", "Two cases"),
        ("cases: [{id: a, request: b, model: shop}]", "no model 'shop'"),
        ("cases: [{id: a, request: b, expect: {removes: [X]}}]", "has no 'X'"),
    ],
)
def test_a_bad_file_of_cases_is_refused_before_any_call(tmp_path, text, words):
    (file := tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(CommandError, match=words) as raised:
        run_eval(str(file))
    assert raised.value.returncode == 2
