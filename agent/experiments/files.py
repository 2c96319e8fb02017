"""A dataset as JSON Lines. With one example on each line, git can show and merge the changes."""

import json
from collections.abc import Mapping
from typing import Any

from agent.experiments.adapters import Adapter
from agent.experiments.values import MAX_EXAMPLES, Example
from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.http.bodies import validated


def write_example(values: Mapping[str, Any]) -> str:
    given = {key: value for key, value in values.items() if value is not None and (value or key != "answers")}
    return json.dumps(given, ensure_ascii=False) + "\n"


def read_examples(text: str, adapter: Adapter) -> list[Example]:
    """Each is checked, and has a name. Raises InvalidArgumentError with the line at fault."""
    examples: dict[str, Example] = {}
    # `splitlines` would also split at U+2028, which JSON leaves as it is.
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        if len(examples) == MAX_EXAMPLES:
            raise TooLargeError(f"A dataset may have {MAX_EXAMPLES:,} examples at most.")
        try:
            example = validated(Example, json.loads(line))
            adapter.check_args(example.args)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"Line {number}: {error.message.removeprefix('body: ')}") from None
        except (ValueError, RecursionError):
            shape = '{"args": [1, 2], "expected": 3}'
            raise InvalidArgumentError(f"Line {number} is not JSON. Each line is one example: {shape}") from None
        if (name := example.name or f"example-{len(examples) + 1}") in examples:
            raise InvalidArgumentError(f"Line {number}: Two examples have the name {name!r}.")
        examples[name] = example.model_copy(update={"name": name})
    return list(examples.values())
