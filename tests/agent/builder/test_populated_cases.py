"""The built-in cases on models with records, through `dynmodel eval`.

Each file in `replies/cases/` is model-labelled: a language model wrote it from the request bodies and nothing else.
To write them anew, delete them and run this with REQUEST_BODIES set to a folder.
It gets each body that needs a reply.
"""

import json
import os
from io import StringIO
from pathlib import Path

import pytest
import yaml
from django.core.management import call_command

from agent.builder.trials.cases import BUILT_IN
from tests.support.language_model import Call, Failure

REPLIES = Path(__file__).with_name("replies") / "cases"
FILE = yaml.safe_load(BUILT_IN.read_text(encoding="utf-8"))
CASES = [case for case in FILE["cases"] if "records" in case]


def stored_replies():
    """Answers each request with the next reply of the case that it is about."""
    files = {case["id"]: REPLIES / f"{case['id']}.json" for case in CASES}
    left = {name: json.loads(file.read_text(encoding="utf-8")) if file.exists() else [] for name, file in files.items()}

    def answer(request):
        prompt = request["messages"][-1]["content"]
        (name,) = [case["id"] for case in CASES if f"<request>\n{case['request']}\n" in prompt]
        if left[name]:
            return Call(**left[name].pop(0))
        if folder := os.environ.get("REQUEST_BODIES"):
            (Path(folder) / f"{name}.json").write_text(json.dumps(request, ensure_ascii=False), encoding="utf-8")
        return Failure(418, "There is no reply to this.")

    return answer


@pytest.mark.production
@pytest.mark.timeout(600)
def test_replies_written_from_the_request_bodies_pass_and_no_body_holds_a_value(language_model, tmp_path):
    (file := tmp_path / "cases.yaml").write_text(
        yaml.safe_dump({**FILE, "cases": CASES}, sort_keys=False), encoding="utf-8"
    )
    language_model.answer = stored_replies()
    call_command("dynmodel_eval", str(file), stdout=(out := StringIO()))
    assert "(30 of 30)" in out.getvalue(), out.getvalue()
    rows = (row for case in CASES for rows in case["records"].values() for row in rows)
    values = {str(value).lower() for row in rows for value in row.values() if not isinstance(value, int | list)}
    sent = json.dumps(language_model.requests).lower()
    assert (len(values) > 15, [value for value in values if value in sent]) == (True, [])
