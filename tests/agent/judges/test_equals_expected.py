import pytest

from agent.evaluation import Subject
from agent.evaluation.testing import EvaluatorTestKit
from agent.graph import NodeError, RunStatus
from agent.judges import EqualsExpected


def judged(output, **more):
    return EvaluatorTestKit(EqualsExpected, Subject(output=output), **more).run()


@pytest.mark.parametrize(
    ("output", "expected", "partial", "difference"),
    [
        ({"a": [1, {"b": None}], "c": 2.0}, {"c": 2, "a": [1, {"b": None}]}, False, None),
        (False, False, False, None),
        (1, True, False, "result is 1. Expected true."),
        ({"a": [0]}, {"a": [False]}, False, "result.a[0] is 0. Expected false."),
        ("1", 1, False, 'result is "1". Expected 1.'),
        ([1, 2], [1], True, "result is [1, 2]. Expected [1]."),
        ({"a": 1}, {"b": None}, False, "result.b is missing. Expected null.\nresult.a was not expected."),
        ([{"a": 1, "id": 7}], [{"a": 1}], True, None),
        ({"a": 2, "id": 7}, {"a": 1}, True, "result.a is 2. Expected 1."),
    ],
)
def test_values_are_compared_as_json(output, expected, partial, difference):
    verdict = judged(output, expected=expected, attributes={"partial": partial}).verdict
    assert (verdict.passed, verdict.score) == (difference is None, difference is None)
    assert verdict.explanation == (difference or "The result is as expected.")


def test_the_example_wins_over_the_attributes_and_those_over_the_binding():
    assert judged(None, config={"expected": None}).verdict.passed
    assert judged(2, config={"expected": 1}, attributes={"expected": 2}).verdict.passed
    assert judged(3, attributes={"expected": 2}, expected=3).verdict.passed
    assert "no expected value" in judged(None).reason
    with pytest.raises(NodeError, match="partail"):
        judged(1, attributes={"partail": True})


def test_a_failed_run_does_not_pass_and_an_explanation_stays_short():
    failed = EvaluatorTestKit(EqualsExpected, Subject(status=RunStatus.FAILED), config={"expected": None}).run()
    assert failed.verdict.passed is False
    explanation = judged(["x" * 1000] * 500, expected=["y"] * 500).verdict.explanation
    assert len(explanation) < 3000
    assert explanation.endswith("There are more differences.")
