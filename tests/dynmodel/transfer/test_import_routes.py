import os
import shutil
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest

from dynmodel.api.uploads import ImportParser
from dynmodel.conf import get_settings
from dynmodel.models import Version
from dynmodel.transfer.progress import Progress
from dynmodel.transfer.staging import Stage, sweep
from tests.dynmodel.transfer.files import upload
from tests.support.model import add, entity_tables, publish_yaml, records, remove, rename, update, values

TASKS = "title,state,hours,due\n" + "".join(f"T{at},{['open', 'done'][at % 2]},{at},01/02/2024\n" for at in range(12))


def send(api, expect=201, name="tasks.csv", content=TASKS, **fields):
    response = api.client.post("/api/v1/imports/", {"files": [upload(name, content)], **fields})
    assert response.status_code == expect, response.content
    return response.json()


def snapshot(answer):
    return {key: answer[key] for key in ("baseline_version_id", "candidate_yaml")}


def edited(api, answer, *operations):
    return api.json("POST", "model/operations/", {**snapshot(answer), "operations": operations})


def apply(api, answer, body, expect=201, **options):
    return api.json("POST", f"imports/{answer['id']}/apply/", {**body, **options}, expect)


def staged_files():
    return list(get_settings().home.glob("imports/*/files/*"))


def test_an_upload_is_added_to_the_working_copy_and_can_be_resumed_and_loaded_once(api):
    answer = send(api, date_order="dmy", baseline_version_id="", candidate_yaml="entities: [{name: Mine}]")
    assert [each["name"] for each in answer["review"]["previews"]] == ["Mine", "Tasks"]
    (source,) = answer["sources"]
    state = source["columns"][1]
    assert (source["entity"], source["rows"], state["type"], state["samples"]) == (
        "Tasks",
        12,
        "enum",
        ["open", "done"],
    )
    assert [each["text"] for each in state["enum_values"]] == ["done", "open"]
    assert (api.json("GET", f"imports/{answer['id']}/"), entity_tables()) == (answer, [])
    result = apply(api, answer, snapshot(answer))
    assert result["version_id"] == str(Version.objects.get().id)
    assert result["loaded"] == [{"source": "tasks.csv", "entity": "Tasks", "attribute": None, "rows": 12}]
    assert api.json("GET", f"imports/{answer['id']}/progress/")["result"] == result
    assert "loaded already" in apply(api, answer, snapshot(answer), 400)["message"]
    assert (records("Tasks").count(), staged_files()) == (12, [])


def test_an_open_question_blocks_the_load_until_it_is_answered(api):
    answer = send(api)
    assert [(each["option"], each["column"]) for each in answer["questions"]] == [("date_order", "due")]
    assert list(apply(api, answer, snapshot(answer), 400)["fields"]) == ["date_order"]
    apply(api, answer, snapshot(answer), date_order="mdy")
    assert values("Tasks", "due")[0] == date(2024, 1, 2)


@pytest.mark.parametrize("declining", [{"enums": False}, {"declined_enums": ["Tasks.state"]}])
def test_proposing_again_replaces_the_proposal_and_can_keep_values_out_of_the_model(api, declining):
    answer = send(api, date_order="dmy")
    again = api.json("POST", f"imports/{answer['id']}/propose/", {**snapshot(answer), **declining})
    assert ("done" in answer["candidate_yaml"], "done" in again["candidate_yaml"]) == (True, False)
    assert ([each["name"] for each in again["review"]["previews"]], again["questions"]) == (["Tasks"], [])


def test_columns_follow_their_attributes_through_edits(api):
    publish_yaml("entities: [{name: Code, attributes: [{name: name, type: string}]}]")
    records("Code").bulk_create([records("Code").model(name=f"T{at}") for at in reversed(range(12))])
    answer = send(api, date_order="dmy")
    body = edited(
        api,
        answer,
        update("Tasks", "hours", type="decimal"),
        rename("Tasks", "hours", "effort"),
        update("Tasks", "title", type="reference", to="Code"),
        remove("Tasks", "due"),
        add("Tasks", "size", "string", default="M"),
        add("Tasks", "cost", "decimal", default_formula="effort * 2.5"),
        {"action": "rename_enum_value", "enumeration": "TasksState", "value": "done", "new_name": "shut", "label": "X"},
        {"action": "rename_entity", "entity": "Tasks", "new_name": "Job"},
    )
    assert apply(api, answer, body)["left_out"] == ["tasks.csv: due"]
    row = records("Job").values_list("title__name", "state", "effort", "size", "cost").get(pk=2)
    assert row == ("T1", "shut", Decimal(1), "M", Decimal("2.5"))


def test_limits_rules_and_uniqueness_make_bad_rows_and_nothing_changes(api):
    answer = send(api, content="code,low,high\na,1,2\nb,-1,2\nc,5,2\nd,1,2\ne,,3\nf,2,3\nf,3,4\n")
    body = edited(
        api,
        answer,
        update("Tasks", "code", unique=True),
        update("Tasks", "low", min="0", required=True),
        {"action": "set_rule", "entity": "Tasks", "rule": "ordered", "check": "low <= high", "message": "Swap them"},
        {"action": "add_unique", "entity": "Tasks", "attributes": ["low", "high"]},
    )
    refusal = apply(api, answer, body, 400)
    assert [(each["row"], each["column"], each["message"]) for each in refusal["bad_rows"]] == [
        (3, "low", "Must be at least 0."),
        (4, None, "Swap them"),
        (5, None, "Another record already has these values: low, high."),
        (6, "low", "This is required."),
        (8, "code", "Another record has the same code."),
    ]
    assert (entity_tables(), Version.objects.count()) == ([], 0)
    assert apply(api, answer, body, 400, skip_bad_rows=True, max_bad_rows=4)["bad_rows"] == refusal["bad_rows"]
    assert apply(api, answer, body, skip_bad_rows=True, max_bad_rows=5)["skipped"] == refusal["bad_row_count"] == 5
    assert values("Tasks", "code") == ["a", "f"]


def test_a_fill_that_could_see_no_rows_is_refused(api):
    answer = send(api, date_order="dmy")
    body = edited(api, answer, add("Tasks", "copy", "string", fill="title"))
    assert "Tasks.copy has a `fill`" in apply(api, answer, body, 400)["message"]
    assert entity_tables() == []


def test_a_proposal_that_was_published_first_takes_its_rows_from_those_who_may_add(api, api_for, make_user):
    answer, manager = send(api, date_order="dmy"), api_for(make_user("manager", manager=True))
    body = {
        **snapshot(answer),
        "baseline_version_id": api.json("POST", "model/publish/", snapshot(answer), 201)["version_id"],
    }
    records("Tasks").create(title="Mine")
    assert apply(api, answer, snapshot(answer), 409)["code"] == "STALE_BASELINE"
    apply(manager, answer, body, 403)
    apply(api, answer, body)
    assert (values("Tasks", "title")[:2], Version.objects.count()) == (["Mine", "T0"], 1)


def test_an_entity_that_is_removed_and_imported_again_in_one_draft_has_only_the_new_rows(api):
    first = send(api, date_order="dmy")
    version_id = apply(api, first, snapshot(first))["version_id"]
    records("Tasks").create(title="Typed in")
    emptied = edited(
        api,
        {**first, "baseline_version_id": version_id},
        {"action": "remove_entity", "entity": "Tasks"},
        {"action": "remove_enumeration", "enumeration": "TasksState"},
    )
    again = send(api, date_order="dmy", **emptied)

    [hidden] = apply(api, again, snapshot(again), 409)["findings"]
    assert (hidden["code"], hidden["rows"], hidden in again["review"]["findings"]) == (
        "REMOVAL_HIDES_RECORDS",
        13,
        True,
    )
    second = apply(api, again, snapshot(again), confirm=[hidden["id"]])["version_id"]
    assert values("Tasks", "title") == [f"T{at}" for at in range(12)]
    api("POST", f"model/versions/{version_id}/restore/", {"baseline_version_id": second, "confirm": True}, 201)
    assert values("Tasks", "title")[12:] == ["Typed in"]


def test_a_load_shows_its_progress_and_shuts_out_other_requests(api):
    answer = send(api, date_order="dmy")
    stage, path = Stage(UUID(answer["id"])), f"imports/{answer['id']}/"
    with stage.working():
        stage.write(Progress(stage="loading", done=5, total=12))
        assert api.json("GET", f"{path}progress/")["progress"]["done"] == 5
        api("DELETE", path, expect=503)
    stage.write(Progress(stage="loading"))
    assert api.json("GET", f"{path}progress/")["status"] == "PROPOSED"


def test_uploads_go_when_they_are_refused_deleted_or_a_day_old(api):
    send(api, 400, "bad.json", "{")
    old, deleted = send(api), send(api)
    api("DELETE", f"imports/{deleted['id']}/", expect=204)
    os.utime(staged_files()[0].parents[1], (0, 0))
    send(api)
    assert len(staged_files()) == 1
    api("GET", f"imports/{old['id']}/", expect=404)


def waiting(api):
    return {each["id"]: each["options"] for each in api.json("GET", "model/working-copy/imports/")["results"]}


def test_an_import_for_the_working_copy_waits_for_its_own_entities_alone(api, api_for, make_user):
    answer = send(api, for_working_copy="true")
    again = api.json("POST", f"imports/{answer['id']}/propose/", {"date_order": "dmy"})
    assert (waiting(api), waiting(api_for(make_user("other", manager=True)))) == ({answer["id"]: again["options"]}, {})
    assert again["sources"][0]["uid"] == answer["sources"][0]["uid"]

    later = {"candidate_yaml": "entities: [{name: Tasks}]"}
    assert "none of this import's entities" in apply(api, answer, later, 400)["message"]
    apply(api, answer, snapshot(again))
    assert (waiting(api), records("Tasks").count()) == ({}, 12)


def test_files_stay_while_the_working_copy_needs_them_and_their_loss_is_reported(api):
    discarded, kept = (send(api, for_working_copy="true") for _ in range(2))
    api("PUT", "model/working-copy/", {"candidate_yaml": kept["candidate_yaml"] + "[unfinished"}, 200)
    for file in staged_files():
        os.utime(file.parents[1], (0, 0))

    sweep()

    assert waiting(api) == {kept["id"]: kept["options"], discarded["id"]: None}
    shutil.rmtree(staged_files()[0].parents[1])
    newest = send(api, for_working_copy="true")
    assert waiting(api) == {newest["id"]: newest["options"], kept["id"]: None}
    for each in (kept, newest):
        api("DELETE", f"imports/{each['id']}/", expect=204)
    assert (waiting(api), staged_files()) == ({}, [])


def test_the_gate_the_size_limit_and_bad_options_refuse_an_upload(api, api_for, make_user, monkeypatch):
    send(api_for(make_user("clerk")), 403)
    assert list(send(api, 400, date_order="myd", encoding="rot13")["fields"]) == ["date_order", "encoding"]
    api("POST", "imports/", {"files": []}, 400)
    monkeypatch.setattr(ImportParser, "max_bytes", -(10**8))
    assert send(api, 413)["code"] == "TOO_LARGE"


@pytest.mark.parametrize(("options", "fired"), [({}, 0), ({"fire_automations": True}, 2)])
def test_a_load_fires_automations_only_when_asked(api, options, fired):
    answer = send(api, date_order="dmy")
    cut = {"name": "cut", "trigger": "create", "when": "hours > 9", "do": [{"set": {"title": "'Long'"}}]}
    body = edited(api, answer, {"action": "set_automation", "entity": "Tasks", "automation": cut})
    apply(api, answer, snapshot(body), **options)
    assert values("Tasks", "title").count("Long") == fired
