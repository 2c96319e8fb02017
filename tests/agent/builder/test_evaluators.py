"""The built-in evaluators and `dynmodel eval` pass a right draft and fail a wrong one."""

import json
import re
from collections import Counter
from io import BytesIO, StringIO, TextIOWrapper

import pytest
from django.core.management import CommandError, call_command

from agent.builder.evaluators import DraftQuality, RequestFidelity
from agent.builder.service_types import Plan
from agent.builder.trials.cases import BUILT_IN, Case, Expectations, read_cases
from agent.builder.trials.expectations import unmet
from agent.evaluation import EvaluationClient, Subject
from agent.evaluation.subjects import load_subject
from agent.evaluation.testing import EvaluatorTestKit
from agent.management.evaluating.stages import builder_jobs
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


@pytest.mark.slow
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


CASES = """
models:
  first: "entities: [{name: Customer, attributes: [{name: name, type: string}]}]"
  shop: "entities: [{name: Customer, attributes: [{name: name, type: string}, {name: code, type: string}]}]"
cases:
  - {id: repaired, model: shop, request: Add a phone, expect: {attributes: [{of: Customer, name: phone}]}}
  - {id: café, model: shop, request: Add a fax, expect: {attributes: [{of: Customer, name: fax}]}}
  - id: populated
    versions: [first]
    model: shop
    records: {Customer: [{name: Ann}, {name: Bo}]}
    edits: "entities: [{name: Customer, attributes: [{name: name, type: string}, {name: born, type: date}]}]"
    request: Write a poem
    expect: {outcome: OUT_OF_SCOPE, says: [rhyme]}
"""


@pytest.mark.production
def test_eval_runs_the_builder_on_each_case_and_never_opens_the_database(language_model, tmp_path, capsys):
    (file := tmp_path / "cases.yaml").write_text(CASES, encoding="utf-8")
    replies = add("name", "string"), add("telephone", "string"), add("pager", "string")
    language_model.say(*replies, Call("out_of_scope", {"text": "I do not rhyme."}))
    out = TextIOWrapper(BytesIO(), "ascii", write_through=True)
    with pytest.raises(CommandError, match=r"66\.7% is below 70\.0%"):
        call_command("dynmodel_eval", str(file), "--min-pass-rate", "0.7", stdout=out)
    lines = out.buffer.getvalue().decode().splitlines()
    assert lines[0] == "FAIL caf\\xe9: Customer has no attribute with: name fax."
    assert lines[2:6] == ["Planner:   scripted", "Pass rate: 66.7% (2 of 3)", "  other: 2 of 3", "Repairs:   1"]
    assert re.fullmatch(r"Tokens: +[1-9][\d,]* in, [1-9]\d* out, 4 calls", lines[6])
    assert "3/3" in capsys.readouterr().err
    assert "born" in language_model.prompt()


@pytest.mark.parametrize(
    ("models", "at_once", "shares"), [("aaaabbbb", 4, [4]), ("abcd", 3, [1, 1, 1]), ("aabb", 5, [3, 2])]
)
def test_cases_with_models_of_their_own_still_run_at_once(models, at_once, shares):
    cases = [Case(id=str(number), model=model, request="x") for number, model in enumerate(models)]
    jobs = builder_jobs(cases, [], {}, at_once)
    assert [job.parallelism for job in jobs] == shares
    names = [each.name for job in jobs for stage in job.stages for each in stage.examples]
    assert sorted(names) == [case.id for case in cases]


def test_no_built_in_case_that_wants_a_draft_is_met_by_doing_nothing():
    cases = read_cases(BUILT_IN.read_text(encoding="utf-8"))
    assert (len(cases), len(Counter(case.kind for case, _ in cases))) == (85, 13)
    wanting = [(case, start) for case, start in cases if case.expect.outcome == ["DRAFT_READY"]]
    wanting = [(case, start) for case, start in wanting if not case.expect.samples]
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
        ("cases: [{id: a, request: b, versions: [old]}]", "no model 'old'"),
        ("cases: [{id: a, request: b, records: {X: [{}]}}]", "has no 'X'"),
        ("cases: [{id: a, request: b, model: shop}]", "no model 'shop'"),
        ("cases: [{id: a, request: b, expect: {removes: [X]}}]", "has no 'X'"),
    ],
)
def test_a_bad_file_of_cases_is_refused_before_any_call(tmp_path, text, words):
    (file := tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(CommandError, match=words) as raised:
        run_eval(str(file))
    assert raised.value.returncode == 2
