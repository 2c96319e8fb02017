import signal
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from dynmodel.errors import ConflictError
from dynmodel.publishing import noticeboard
from dynmodel.publishing.jobs import last_chance_to_cancel, running_job
from dynmodel.publishing.noticeboard import Job, Notice, cancel_job, list_jobs
from dynmodel.storage.migration.progress import PublishCancelledError, listening
from tests.support.model import dump_tables, live_yaml, publish_yaml, records

MODEL = "entities: [{name: Part, permissions: {view: [Staff], add: [Staff]}, attributes: [{name: made, type: string}]}]"


def rows():
    return SimpleUploadedFile("notes.csv", b"made\nsoon\nlate\n")


def publish(api):
    live = api.json("GET", "model/")
    text = live["content"].replace("type: string", "type: date")
    return api("POST", "model/publish/", {"baseline_version_id": live["version_id"], "candidate_yaml": text})


def import_with_publish(api):
    found = api.client.post("/api/v1/imports/", {"files": rows()}).json()
    snapshot = {key: found[key] for key in ("baseline_version_id", "candidate_yaml")}
    return api("POST", f"imports/{found['id']}/apply/", snapshot)


def import_into(api):
    return api.client.post("/api/v1/data/Part/import/", {"file": rows()})


def at_first_rows(act):
    acted = []
    return listening(lambda progress: progress.stage == "writing" and not acted and acted.append(act()))


@pytest.fixture
def parts(database):
    publish_yaml(MODEL)
    records("Part").create(made="2031-01-30")


@pytest.mark.parametrize(
    ("start", "kind"), [(publish, "publish"), (import_with_publish, "import"), (import_into, "import_into")]
)
def test_another_manager_sees_a_job_and_cancels_it(parts, api, api_for, make_user, start, kind):
    other, before = api_for(make_user("other", manager=True)), dump_tables()

    def cancel():
        job = other.json("GET", "jobs/")["results"][0]
        assert (job["kind"], job["author"], job["status"]) == (kind, "root", "RUNNING")
        # The route would run its own queries on the job's connection.
        assert cancel_job(UUID(job["id"])).is_cancelling

    with at_first_rows(cancel):
        answer = start(api)
    assert (answer.status_code, answer.json()["code"]) == (409, "CANCELLED")
    assert dump_tables() == before
    assert start(api).status_code in (200, 201)
    done, cancelled = other.json("GET", "jobs/")["results"][:2]
    assert (done["status"], cancelled["status"]) == ("SUCCEEDED", "CANCELLED")
    assert done["rows"] == (None if kind == "publish" else {"done": 2, "total": 2})
    other("POST", f"jobs/{done['id']}/cancel/", expect=409)
    other("POST", f"jobs/{cancelled['id']}/cancel/", expect=202)


def test_who_does_not_manage_the_model_reaches_only_their_own_imports(parts, api, api_for, make_user):
    clerk = api_for(make_user("clerk", groups=["Staff"]))
    assert [import_into(each).status_code for each in (clerk, api)] == [200, 200]
    assert [job["author"] for job in clerk.json("GET", "jobs/")["results"]] == ["clerk"]
    clerk("POST", f"jobs/{list_jobs()[0].id}/cancel/", expect=404)
    api_for()("GET", "jobs/", expect=401)


def test_a_job_that_is_committing_cannot_be_cancelled_and_one_that_is_rolled_back_has_failed(database):
    for is_kept, status in ((True, "SUCCEEDED"), (False, "FAILED")):
        with running_job("import_into", None), transaction.atomic():
            last_chance_to_cancel()
            with pytest.raises(ConflictError):
                cancel_job(list_jobs()[0].id)
            transaction.set_rollback(not is_kept)
        assert list_jobs()[0].status == status


def test_a_cancel_stops_a_statement_of_postgresql(database):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite finishes its statement.")

    def work():
        cancel_job(list_jobs()[0].id)
        connection.cursor().execute("SELECT pg_sleep(600)")

    with pytest.raises(PublishCancelledError), running_job("publish", None), transaction.atomic():
        work()


def test_ctrl_c_cancels_a_command(parts, tmp_path):
    (file := tmp_path / "model.yaml").write_text(live_yaml().replace("type: string", "type: date"))
    before, earlier = dump_tables(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with at_first_rows(lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(CommandError) as raised:
        call_command("dynmodel_model", "publish", file)
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
    assert (raised.value.returncode, str(raised.value)) == (130, "The publish was cancelled, and nothing was changed.")
    assert dump_tables() == before


def test_ended_jobs_are_forgotten_by_age_and_by_number(monkeypatch, tmp_path):
    monkeypatch.setattr(noticeboard, "MAX_ENDED_JOBS", 2)
    monkeypatch.setattr(noticeboard, "_folder", lambda: tmp_path)

    def left_behind(hours):
        job = Job(id=uuid4(), kind="publish", author=None, started_date=datetime.now(UTC) - timedelta(hours=hours))
        Notice(job.id.hex).post(job)
        return job.id, "INTERRUPTED"

    left_behind(25)
    assert left_behind(0)[0] == list_jobs()[0].id
    assert len(list_jobs()) == 1
    newest = [left_behind(0), left_behind(0)]
    assert [(job.id, job.status) for job in list_jobs()] == newest[::-1]
    assert len(list(tmp_path.iterdir())) == 2
