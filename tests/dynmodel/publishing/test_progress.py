import pytest

from dynmodel.publishing.noticeboard import _folder, current_progress
from dynmodel.storage.migration import generations
from dynmodel.storage.migration.progress import PublishCancelledError, PublishProgress, listening
from tests.support.model import change, dump_tables, publish_yaml, records, update


def test_a_publish_tells_how_far_it_has_come(api, monkeypatch):
    monkeypatch.setattr(generations, "BATCH_SIZE", 2)
    publish_yaml("entities: [{name: Part, attributes: [{name: made, type: string}]}]")
    records("Part").bulk_create(records("Part").model(made="2031-01-30") for _ in range(5))
    told, shown = [], []

    def listen(progress):
        told.append((progress.stage, progress.subject, progress.fraction))
        shown.append(api.json("GET", "model/progress/")["progress"])

    with listening(listen):
        change(update("Part", "made", type="datetime"))
    rows = [(stage, "Part.made", fraction) for stage in ("checking", "writing") for fraction in (None, 0, 0.5, 1)]
    assert told == [("waiting", "", None), ("checking", "", None), *rows, ("altering", "Part", None)]
    assert {"stage": "writing", "subject": "Part.made", "fraction": 0} in shown
    assert api.json("GET", "model/progress/") == {"progress": None}
    assert {file.suffix for file in _folder().iterdir()} == {".json"}


def test_the_notice_of_a_process_that_has_died_is_not_shown():
    _folder().mkdir(exist_ok=True)
    (_folder() / "dead.json").write_text(PublishProgress(stage="writing").model_dump_json())
    assert current_progress() is None
    assert not list(_folder().glob("dead.*"))


def test_a_publish_that_is_cancelled_at_its_last_stage_changes_nothing(database):
    publish_yaml("entities: [{name: Part, attributes: [{name: made, type: string}]}]")
    records("Part").create(made="2031-01-30")
    before = dump_tables()

    def cancel(progress):
        if progress.stage == "altering":
            raise PublishCancelledError("Cancelled.")

    with listening(cancel), pytest.raises(PublishCancelledError):
        change(update("Part", "made", type="date"))
    assert dump_tables() == before
    assert records("Part").get().made == "2031-01-30"
