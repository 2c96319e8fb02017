"""The replies under llguidance, which servers such as vLLM and llama.cpp use to hold a model to a schema."""

import json
from typing import get_args

import pytest
from llguidance import LLMatcher, LLTokenizer

from agent.builder.planners.language_model.replies import REPLIES
from agent.builder.planners.language_model.schemas import schema_of
from dynmodel.schema.operations import Operation

BYTES = LLTokenizer("byte")
PLAN = schema_of(REPLIES["propose_plan"])
OPERATIONS = get_args(get_args(Operation)[0])
SCALARS = {"string": "a", "integer": 1, "number": 1, "boolean": True}


def matcher_for(schema):
    grammar = LLMatcher.grammar_from_json_schema(schema)
    assert LLMatcher.validate_grammar(grammar) == ""
    return LLMatcher(BYTES, grammar, log_level=0)


def can_write(matcher, value):
    matcher = matcher.deep_copy()
    return matcher.consume_tokens(list(json.dumps(value).encode())) and matcher.is_accepting()


def example(schema, root, *, whole, depth=0):
    """With the keys that are required, or with all of them."""
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root, whole=whole, depth=depth)
    if "anyOf" in schema:
        return example(schema["anyOf"][0], root, whole=whole, depth=depth)
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "array":
        return [example(schema["items"], root, whole=whole, depth=depth + 1)]
    if schema.get("type") == "object":
        return {
            key: example(each, root, whole=whole, depth=depth + 1)
            for key, each in schema.get("properties", {}).items()
            if (whole and depth < 8) or key in schema.get("required", ())
        }
    return SCALARS[schema.get("type", "string")]


@pytest.mark.parametrize("whole", [False, True])
def test_every_operation_can_be_written_with_its_action_first(whole):
    matcher, plan, refused = matcher_for(PLAN), example(PLAN, PLAN, whole=False), []
    for operation in OPERATIONS:
        action = operation.model_fields["action"].default
        step = {"action": action, **example(PLAN["$defs"][operation.__name__], PLAN, whole=whole)}
        if not can_write(matcher, {**plan, "operations": [step]}):
            refused.append(action)
    assert (refused, len(OPERATIONS) > 25) == ([], True)
    assert not can_write(matcher, {**plan, "operations": [{"action": "publish"}]})


@pytest.mark.parametrize("name", REPLIES)
def test_every_kind_of_reply_can_be_written(name):
    schema = schema_of(REPLIES[name])
    assert can_write(matcher_for(schema), example(schema, schema, whole=True))
