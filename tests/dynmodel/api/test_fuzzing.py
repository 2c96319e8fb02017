"""Schemathesis against a real server. `FUZZ_EXAMPLES=100` tries that many fresh requests for each operation."""

import json
import os
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from jsonschema import Draft202012Validator

from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.releases.make_fixture import SETTINGS, wait_for
from tests.support.server import COMMAND, read_events, run_path

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
pytestmark = [pytest.mark.production, pytest.mark.timeout(3600 if EXAMPLES else 400)]

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CHECKS += ",response_headers_conformance"
GRANTS = """\
    permissions:
      add: [Staff]
      change: [{group: Staff, where: "%(where)s"}]
      delete: [{group: Staff, where: "%(where)s"}]
    automations: [{name: reset, trigger: button, groups: [Staff], do: [{set: {%(reset)s: "1"}}]}]
"""
#: Staff see some of the rows and some of the attributes.
MODEL = (
    EVERY_TYPE.replace("- name: Page\n", "- name: Page\n" + GRANTS % {"where": "name != 'Second'", "reset": "size"})
    .replace("- name: Error\n", "- name: Error\n" + GRANTS % {"where": "id != 4", "reset": "integer"})
    .replace("type: email}", "type: email, permissions: {view: [Audit]}}")
    .replace("type: url}", "type: url, permissions: {change: [Audit]}}")
)
PEOPLE = {"files": ("people.csv", b"name,born\nAda,01/02/1990\nBo,03/04/1991\n")}


def use_the_model(client):
    """Makes the requests that chance would not get right. Returns what the fuzzed ones can find, by operation."""
    first = client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)["version_id"]
    client.call("POST", "data/Page/create/", [{"name": "First"}, {"name": "Second"}], expect=201)
    client.call("POST", "data/Error/create/", [RECORD, {}, {}], expect=201)
    client.call("PUT", "data/Error/2/", {"cause": 1})
    client.call("PUT", "data/Page/2/", {"name": "Other"})
    client.call("POST", "data/Page/", {"name": "To delete"}, expect=201)
    client.http.patch("data/Error/1/", files={"file": ("scan.txt", b"scan")}).raise_for_status()
    loaded, kept, discarded = (client.http.post("imports/", files=PEOPLE).json() for _ in range(3))
    snapshot = {key: loaded[key] for key in ("baseline_version_id", "candidate_yaml")}
    applied = client.call("POST", f"imports/{loaded['id']}/apply/", snapshot | {"date_order": "dmy"}, expect=201)
    client.call("POST", "model/rebase/", {"baseline_version_id": first, "candidate_yaml": MODEL})
    going_back = {"baseline_version_id": applied["version_id"], "confirm": True}
    client.call("POST", f"model/versions/{first}/restore/", going_back | {"dry_run": True})
    live = client.call("POST", f"model/versions/{first}/restore/", going_back, expect=201)["version_id"]
    snapshot = {"baseline_version_id": live, "candidate_yaml": MODEL}
    converted = MODEL.replace("type: text", "type: integer, default: 5")
    for action in ("review", "outline", "publish/outcome"):
        client.call("POST", f"model/{action}/", snapshot | {"candidate_yaml": converted})
    client.call("POST", "model/operations/", snapshot | {"operations": []})
    client.call("PUT", "model/working-copy/", snapshot)
    client.call("GET", "model/working-copy/")
    client.call("GET", "model/working-copy/imports/")
    client.call("POST", "model/purge/", {"confirm": [client.call("GET", "model/retired/")["results"][0]["id"]]})
    client.call("POST", "model/publish/", snapshot | {"candidate_yaml": "entities: []"}, expect=409)
    refused = client.call("GET", "jobs/")["results"][0]["id"]
    client.call("POST", f"jobs/{refused}/cancel/", expect=202)
    return {
        "^cancel_job$": {"path.job_id": refused},
        "_version$": {"path.version_id": first},
        "^(review_editor|outline|rebase)_model$|^get_publish_outcome$": {"body.baseline_version_id": live},
        "^apply_operations$": {f"body.{key}": value for key, value in snapshot.items()},
        "^(get|propose|apply)_import": {"path.import_id": kept["id"]},
        "^delete_import$": {"path.import_id": discarded["id"]},
        r"\.(get|download)$": {"path.id": 1, "path.attribute": "file", "path.name": "scan.txt"},
        r"\.press$": {"path.id": 1, "path.name": "reset"},
        r"\.(put|patch)$": {"path.id": 2},
        r"\.delete$": {"path.id": 3},
    }


def use_lists_and_queries(client):
    """It leaves no record behind."""
    for entity, values in (("Page", {"name": "Listed"}), ("Error", {"string": "Listed", "many": [1]})):
        path = f"data/{entity}/"
        (created,) = client.call("POST", f"{path}create/", [values], expect=201)
        client.call("PATCH", path, [{"id": created["id"], **values}])
        client.call("POST", f"{path}{created['id']}/automations/reset/")
        client.call("GET", f"{path}summary/?by=id&by=id > 1&value=count()&value=avg(id)&where=id > 0")
        rows = f"{next(iter(values))}\nImported\n".encode()
        client.http.post(f"{path}import/?dry_run=true", files={"file": ("rows.csv", rows)}).raise_for_status()
        client.call("POST", f"{path}delete/", {"ids": [created["id"]]}, expect=204)
    client.call(
        "PUT", "data/Error/?key=string&dry_run=true", [{"string": "New", "cause": {"string": RECORD["string"]}}]
    )
    client.call("GET", "data/Error/?expand=reference,many,cause.reference")
    client.call("GET", "data/Error/1/?fields=reference.size")


def use_the_change_log(client):
    def create():
        response = client.http.post("data/Page/", json={"name": "To take back"}).raise_for_status()
        return response.json()["id"], response.headers["Change-Set"]

    (undone, change_set), (_, pending) = create(), create()
    client.call("POST", f"change-sets/{change_set}/undo/", {"dry_run": True})
    client.call("POST", f"change-sets/{change_set}/undo/", {})
    client.call("POST", f"change-sets/{change_set}/undo/", {}, expect=409)
    client.call("GET", f"data/Page/{undone}/history/")
    client.call("GET", "data/Error/1/history/")
    client.call("GET", "changes/?size=200")
    # One of each entity, with the same id and no link to it.
    erased = client.call("POST", "data/Error/", {}, expect=201)["id"]
    assert erased == undone
    return {
        r"\.history$": {"path.id": 1},
        r"\.erase$": {"path.id": erased},
        "^undo_change_set$": {"path.change_set": pending},
    }


def use_the_agents(client):
    asking, closed = (client.submit("add notes (text)") for _ in range(2))
    conversation = f"conversations/{asking['conversation_id']}/"
    question = wait_for(client, f"{conversation}state/", lambda state: state["question"])["question"]
    answer = {"request_id": question["request_id"], "answer": "Page", "plan_approval_mode": "MANUAL"}
    built = client.call("POST", f"{run_path(asking)}answer/", answer, expect=202)
    wait_for(client, f"{conversation}state/", lambda state: state["plan"])
    client.call("POST", f"{run_path(built)}approve/", expect=202)
    with client.socket(built) as socket:
        read_events(socket, until="RunCompleted")
    client.call("GET", f"{run_path(built)}draft/")
    published = {"published_version_id": client.call("GET", "model/")["version_id"]}
    client.call("POST", f"{conversation}publications/", published, expect=201)
    sampling = client.submit("sample Page with name = Made up", "AUTOMATIC")
    state = f"conversations/{sampling['conversation_id']}/state/"
    wait_for(client, state, lambda state: state["draft_run_id"])
    edited = {"editor_snapshot": client.call("GET", f"{run_path(sampling)}draft/")}
    client.call("POST", "model/review/", edited["editor_snapshot"])
    undoing = client.submit("undo", conversation_id=sampling["conversation_id"], **edited)
    wait_for(client, state, lambda state: state["undo"])
    client.call("POST", f"{run_path(undoing)}take-back/", edited)

    def wait_for_question(agent, *args):
        run = client.call("POST", f"agents/{agent}/runs/", {"args": args}, expect=202)["run_id"]
        return wait_for(client, f"agents/{agent}/runs/{run}/", lambda run: run["pending_inputs"])["pending_inputs"][0]

    answered, waiting = (wait_for_question("asker") for _ in range(2))
    inputs = f"agents/asker/runs/{answered['run_id']}/inputs/"
    client.call("POST", f"{inputs}{answered['request_id']}/", {"answer": "red"}, expect=202)
    polled, unpolled = (wait_for_question("poll")["request_id"] for _ in range(2))
    client.call("GET", "inbox/")
    client.call("POST", f"inbox/{polled}/", {"answer": "Open"}, expect=202)
    echo = client.call("POST", "agents/echo/runs/", {"args": ["review"]}, expect=202)
    asked = wait_for(
        client,
        f"evaluations/?run_id={echo['run_id']}",
        lambda page: any(each["reviews"] for each in page["results"]),
    )
    evaluation = asked["results"][0]["id"]
    client.call("POST", f"evaluations/{evaluation}/review/", {"answer": "yes"}, expect=202)
    client.call("POST", "evaluations/", {"evaluator": "patient", **echo}, expect=202)
    echoed = f"agents/echo/runs/{echo['run_id']}/"
    client.call("PUT", f"{echoed}rating/", {"passed": False, "label": "curt", "comment": "Too short."})
    client.call("DELETE", f"{echoed}rating/", expect=204)
    client.call("PUT", f"{echoed}rating/", {"passed": True})
    step = client.call("GET", f"{echoed}trace/")["results"][0]["id"]
    fork = client.call("POST", f"{echoed}fork/", {"step_id": step, "args": ["forked"]}, expect=202)
    client.call("GET", f"agents/echo/runs/{fork['run_id']}/")
    return {
        "^answer_inbox_question$": {"path.request_id": unpolled},
        "^fork_agent_run$": {"path.name": "echo", "path.run_id": echo["run_id"], "body.step_id": step},
        "^start_agent_run$": {"path.name": "echo"},
        "_agent_run": {"path.name": "asker", **{f"path.{key}": waiting[key] for key in ("run_id", "request_id")}},
        "^start_evaluation$": {"body.evaluator": "patient", "body.run_id": echo["run_id"]},
        "_evaluation$": {"path.evaluation_id": evaluation},
        "^close_": {"path.conversation_id": closed["conversation_id"]},
        "": {f"path.{key}": value for key, value in built.items()},
    }


def use_experiments(client):
    for name in ("kept", "spare"):
        client.call("POST", "datasets/", {"name": name, "agent": "echo"}, expect=201)
    kept, spare = (client.call("POST", "datasets/kept/examples/", {"args": [each]}, expect=201) for each in "ab")
    client.call("PATCH", f"datasets/kept/examples/{kept['id']}/", {"expected": "a"})
    started = {"dataset": "kept", "evaluators": ["patient"], "variants": [{"name": "old"}, {"name": "new"}]}
    done, doomed = (client.call("POST", "experiments/", started, expect=202)["id"] for _ in range(2))
    client.call("POST", f"experiments/{doomed}/cancel/")
    wait_for(client, f"experiments/{done}/", lambda experiment: experiment["status"] == "FINISHED")
    for path in ("results/", "comparison/", f"comparison/?against={doomed}"):
        client.call("GET", f"experiments/{done}/{path}")
    return {
        "^create_dataset$": {"body.agent": "echo"},
        "^delete_dataset$": {"path.name": "spare"},
        "^delete_example$": {"path.name": "kept", "path.example_id": spare["id"]},
        "_(dataset|examples?)$": {"path.name": "kept", "path.example_id": kept["id"]},
        "^start_experiment$": {"body.dataset": "kept"},
        "^delete_experiment$": {"path.experiment_id": doomed},
        "_experiment": {"path.experiment_id": done},
    }


def configuration(operations, findable):
    """Each operation gets the values of the first pattern that matches its id."""
    sections = []
    for name in operations:
        values = next(values for pattern, values in findable.items() if re.search(pattern, name))
        table = ", ".join(f'"{key}" = {json.dumps(value)}' for key, value in values.items())
        sections.append(f'[[operations]]\ninclude-operation-id = "{name}"\nparameters = {{{table}}}\n')
    return "".join(sections)


def operation_at(document, method, url):
    paths = sorted(document["paths"], key=lambda path: path.count("{"))
    path = next((each for each in paths if re.fullmatch(re.sub("{[^}]+}", "[^/]+", each), urlsplit(url).path)), None)
    return document["paths"][path][method.lower()]


def recorded(client):
    answers = []
    client.http.event_hooks = {"response": [answers.append]}
    return answers


def test_no_request_gets_a_server_error_or_an_answer_that_the_document_does_not_describe(installation):
    client = installation.client(installation.serve(**SETTINGS | {"DYNMODEL_APPS": "tests.support.workshop"}))
    answers = recorded(client)
    findable = use_the_model(client) | use_the_change_log(client) | use_experiments(client) | use_the_agents(client)
    use_lists_and_queries(client)
    fuzz(installation, client, answers, findable)


def test_nor_does_a_request_of_a_user_with_limited_rows_and_attributes(installation):
    server = installation.serve(DYNMODEL_APPS="tests.support.workshop")
    admin = installation.client(server)
    admin.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    admin.call("POST", "data/Page/", [{"name": "First"}, {"name": "Second"}, {"name": "Third"}], expect=201)
    admin.call("POST", "data/Error/", [RECORD, {"reference": 2, "many": [1, 2]}, {}, {"cause": 1}], expect=201)
    installation.add_member("clerk", "Staff")
    client = installation.client(server, installation.token("clerk"))
    answers = recorded(client)
    client.http.patch("data/Error/1/", files={"file": ("scan.txt", b"scan")}).raise_for_status()
    for entity, values in (("Page", {"name": "Own"}), ("Error", {})):
        created = client.call("POST", f"data/{entity}/", values, expect=201)
        client.call("PUT", f"data/{entity}/{created['id']}/", values)
        client.call("PATCH", f"data/{entity}/{created['id']}/", values)
    use_lists_and_queries(client)
    pending = client.http.post("data/Page/", json={"name": "To take back"}).headers["Change-Set"]
    client.call("POST", f"change-sets/{pending}/undo/", {"dry_run": True})
    for _ in range(2):
        admin.call("POST", "agents/poll/runs/", {"args": ["Staff"]}, expect=202)
    answered, waiting = wait_for(client, "inbox/", lambda page: page["count"] == 2)["results"]
    client.call("POST", f"inbox/{answered['request_id']}/", {"answer": "Open"}, expect=202)
    assert client.http.post("data/Page/import/", files={"file": ("rows.csv", b"name,size\nBad,x\n")}).status_code == 400
    refused = client.call("GET", "jobs/")["results"][0]["id"]
    client.call("POST", f"jobs/{refused}/cancel/", expect=202)
    findable = {
        "^cancel_job$": {"path.job_id": refused},
        "^answer_inbox_question$": {"path.request_id": waiting["request_id"]},
        r"\.(get|download|history)$": {"path.id": 1, "path.attribute": "file", "path.name": "scan.txt"},
        r"\.press$": {"path.id": 1, "path.name": "reset"},
        r"\.(put|patch)$": {"path.id": 3},
        r"^Page\.delete$": {"path.id": 4},
        r"^Error\.delete$": {"path.id": 5},
        "": {"path.change_set": pending},
    }
    fuzz(installation, client, answers, findable)


def fuzz(installation, client, answers, findable):
    """Checks the answers so far against the client's own document, and then has Schemathesis try each operation."""
    document, succeeded = client.call("GET", "schema/"), set()
    for answer in answers:
        operation = operation_at(document, answer.request.method, str(answer.url))
        response = operation["responses"][str(answer.status_code)]
        if answer.status_code != 204:
            schema = response["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": document["components"]}).validate(answer.json())
        succeeded.add(operation["operationId"])

    operations = [each["operationId"] for methods in document["paths"].values() for each in methods.values()]
    (installation.folder / "schemathesis.toml").write_text(configuration(operations, findable))
    amount = ["--max-examples", EXAMPLES] if EXAMPLES else ["--max-examples", "8", "--generation-deterministic"]
    run = subprocess.run(
        [
            *(COMMAND.with_name("schemathesis"), "run", f"{client.url}/api/v1/schema/", *amount),
            *("--header", f"Authorization: Token {client.token}", "--checks", CHECKS),
            *("--phases", os.environ.get("FUZZ_PHASES", "examples,fuzzing"), "--suppress-health-check", "all"),
            *("--report-har-path", "requests.har", "--no-color"),
        ],
        cwd=installation.folder,
        env=installation.env | {"NO_PROXY": "127.0.0.1", "SCHEMATHESIS_HOOKS": "tests.dynmodel.api.fuzzing_hooks"},
        capture_output=True,
        text=True,
    )
    (installation.folder / "schemathesis.log").write_text(run.stdout)
    assert run.returncode == 0, run.stdout + run.stderr + installation.errors()
    assert "django.request" not in installation.errors()

    # Refusals alone would say little about the shapes of the answers.
    for entry in json.loads((installation.folder / "requests.har").read_text())["log"]["entries"]:
        if 200 <= entry["response"]["status"] < 300:
            succeeded.add(operation_at(document, entry["request"]["method"], entry["request"]["url"])["operationId"])
    assert set(operations) - succeeded == set()
