"""Datasets as files, and `dynmodel eval` on any agent."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from agent.experiments import DatasetClient
from tests.agent.experiments.conftest import dataset_of

LINES = [
    {"name": "plain", "args": ["no", 1.0, "007"], "expected": False},
    {"name": "odd", "args": ["é\u2028\n"], "expected": [], "answers": {"Sure?": None}},
]


def echo(node, *given):
    node.result(given[0])


def run(*arguments):
    call_command(*arguments, stdout=(out := StringIO()), verbosity=0)
    return out.getvalue()


def as_file(folder, lines):
    (file := folder / "cases.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    return str(file)


def test_a_dataset_goes_through_a_file_unchanged(database, lab, tmp_path):
    lab.agent(echo)
    dataset_of("echo", *LINES)
    run("dynmodel_dataset", "dump", "cases", file := str(tmp_path / "dumped.jsonl"))
    run("dynmodel_dataset", "load", "copy", file, "--agent", "echo")
    assert run("dynmodel_dataset", "dump", "copy") == "".join(
        json.dumps(each, ensure_ascii=False) + "\n" for each in LINES
    )
    before = DatasetClient().examples("copy").results
    run("dynmodel_dataset", "load", "copy", as_file(tmp_path, LINES[1:]))
    assert DatasetClient().examples("copy").results == before[1:]
    run("dynmodel_dataset", "load", "copy", file)
    assert run("dynmodel_dataset", "dump", "copy") == run("dynmodel_dataset", "dump", "cases")


def test_a_bad_file_changes_nothing(database, lab):
    lab.agent(echo)
    dataset_of("echo", *LINES)
    for line, words in [
        ("args: [1]", "Line 2 is not JSON"),
        ('{"args": [NaN]}', "Line 2: args"),
        ('{"args": [], "expect": 1}', "Line 2: expect"),
        ('{"args": [], "name": "example-1"}', "Two examples"),
        ("[1]", "Line 2: Expected a JSON object"),
    ]:
        with pytest.raises(ValueError, match=words):
            DatasetClient().load("cases", '{"args": [1]}\n' + line)
    assert [each.name for each in DatasetClient().examples("cases").results] == ["plain", "odd"]


@pytest.mark.slow
def test_eval_runs_a_stored_dataset_on_the_live_workers(lab, worker, exact):
    lab.agent(echo)
    dataset_of("echo", {"args": [1], "expected": 1}, {"args": [1], "expected": 2})
    with pytest.raises(CommandError, match=r"50\.0% is below"):
        run("dynmodel_eval", "--agent", "echo", "--min-pass-rate", "1")
    lines = run("dynmodel_eval", "--agent", "echo", "--evaluator", exact).splitlines()
    assert lines[:4] == ["FAIL example-2: exact: Got 1 for 2.", "", "Agent:     echo", "Pass rate: 50.0% (1 of 2)"]


@pytest.mark.production
def test_eval_runs_a_file_through_any_agent_and_leaves_the_data_folder_alone(installation):
    file = as_file(installation.folder, [{"args": [], "answers": ["red"]}, {"name": "mute", "args": []}])
    home = installation.folder / "untouched"
    settings = {"DYNMODEL_APPS": "tests.support.workshop", "DYNMODEL_HOME": str(home)}
    done = installation.run("eval", file, "--agent", "asker", "--json", "--jobs", "2", **settings)
    report = json.loads(done.stdout)
    assert [(each["id"], each["passed"], each["outcome"]) for each in report["results"]] == [
        ("example-1", True, "SUCCEEDED"),
        ("mute", False, "FAILED"),
    ]
    assert {each.name for each in home.iterdir()} <= {"secret_key", "secret_key.lock"}
