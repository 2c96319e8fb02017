"""The installation's zone: the setting, and what follows it."""

import io
from datetime import UTC, date, datetime

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.utils import timezone

from dynmodel.conf import installation_zone, read_settings
from tests.dynmodel.transfer.files import columns_of, survey_of, workbook
from tests.support.model import publish_yaml, records, values

VISITS = """
entities:
  - name: Visit
    attributes:
      - {name: at, type: datetime}
      - {name: day, type: date, formula: date(at)}
"""


@pytest.fixture(autouse=True)
def berlin(settings):
    settings.DYNMODEL = {"TIME_ZONE": "Europe/Berlin"}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def run_import(*arguments):
    output = io.StringIO()
    call_command("dynmodel_import", *map(str, arguments), stdout=output, stderr=output, skip_checks=True)
    return output.getvalue()


@pytest.mark.parametrize(
    ("name", "example"), [("asia/tokyo", "Asia/Tokyo"), ("New York", "America/New_York"), ("../{x}", "Europe/Berlin")]
)
def test_an_unknown_zone_gets_a_sentence_with_a_likely_name(name, example):
    with pytest.raises(ImproperlyConfigured) as refusal:
        read_settings({"TIME_ZONE": name})
    assert str(refusal.value) == (
        f"DYNMODEL_TIME_ZONE: There is no time zone called {name!r}. "
        f"Use a name from the IANA database, such as {example}."
    )


def test_without_the_setting_the_zone_is_that_of_the_project(settings):
    settings.TIME_ZONE = "Pacific/Auckland"
    assert installation_zone().key == "Europe/Berlin"
    settings.DYNMODEL = {}
    assert installation_zone().key == "Pacific/Auckland"


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET"])
def test_a_day_in_a_formula_is_that_of_the_installation_for_every_user(api, settings, zone):
    settings.DYNMODEL = {"TIME_ZONE": zone}
    publish_yaml(VISITS)
    moments = ["2031-01-30T22:30", "2031-01-30T23:30", "2031-07-30T22:30"]
    saved = api.json("POST", "data/Visit/", [{"at": each} for each in moments], 201)
    assert [each["at"] for each in saved] == [f"{each}:00Z" for each in moments]
    with timezone.override("America/Los_Angeles"):
        assert values("Visit", "day") == [date(2031, 1, 30), date(2031, 1, 31), date(2031, 7, 31)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", b"at\n2031-01-30 09:00\n2031-07-30T09:00\n2031-07-30T09:00Z\n"),
        ("written.csv", b"at\n30.01.2031 9:00\n30 July 2031 9 am\n30.07.2031 09:00 UTC\n"),
        ("list.json", b'[{"at": "2031-01-30T09:00"}, {"at": "2031-07-30T09:00"}, {"at": "2031-07-30T10:00+01:00"}]'),
        (
            "book.xlsx",
            workbook(s=[["at"], [datetime.fromisoformat("2031-01-30T09")], ["2031-07-30 9:00"], ["2031-07-30T09:00Z"]]),
        ),
    ],
    ids=["plain", "written", "json", "xlsx"],
)
def test_an_imported_time_with_no_zone_is_read_in_that_of_the_installation(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    with timezone.override("Asia/Tokyo"):
        assert columns_of(path)["at"] == ("datetime", [utc(2031, 1, 30, 8), utc(2031, 7, 30, 7), utc(2031, 7, 30, 9)])
    assert "A time with no zone is read as the time in Europe/Berlin." in survey_of(path).readings[0].notes


@pytest.mark.parametrize("into", [(), ("--into", "Visit")], ids=["new", "existing"])
def test_a_time_that_the_clocks_skip_or_repeat_is_a_bad_row_with_a_way_out(database, tmp_path, into):
    if into:
        publish_yaml(VISITS)
    path = tmp_path / "visit.csv"
    path.write_text("at\n2031-03-30 02:30\n2031-10-26 02:30\n0001-01-01 00:10\n2031-01-30 09:00\n")
    with pytest.raises(CommandError) as refusal:
        run_import(path, *into, "--yes")
    for words in (
        "There is no 02:30 on 2031-03-30 in Europe/Berlin, because the clocks go forward then.",
        "such as 03:30.",
        "Write 02:30:00+02:00 for the first, or 02:30:00+01:00 for the second.",
        "outside the years 1 to 9999",
    ):
        assert words in str(refusal.value)
    path.write_text("at\n2031-03-30 03:30\n2031-10-26 02:30:00+02:00\n26.10.2031 02:30:00-04:00\n")
    run_import(path, *into, "--yes")
    assert values("Visit", "at") == [utc(2031, 3, 30, 1, 30), utc(2031, 10, 26, 0, 30), utc(2031, 10, 26, 6, 30)]


@pytest.mark.parametrize("kind", ["csv", "xlsx", "json"])
def test_an_export_imports_unchanged_in_any_zone(api, settings, tmp_path, kind):
    publish_yaml(VISITS)
    moments = [utc(2031, 1, 30), utc(2031, 3, 30, 2, 30), utc(2031, 10, 26, 0, 30), utc(2031, 10, 26, 1, 30)]
    for moment in moments:
        records("Visit").create(at=moment)
    (path := tmp_path / f"visits.{kind}").write_bytes(api("GET", f"data/Visit/export/?format={kind}").getvalue())
    for zone in ("Europe/Berlin", "America/New_York"):
        settings.DYNMODEL = {"TIME_ZONE": zone}
        assert "0 added, 0 updated, 4 unchanged" in run_import(path, "--into", "Visit", "--key", "id", "--yes")
