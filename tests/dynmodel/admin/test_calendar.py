from datetime import UTC, date, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.records import Records, calendars
from dynmodel.storage.preferences import UserPreferences
from tests.support.forms import Form
from tests.support.model import publish_yaml, values

DIARY = """
entities:
  - name: Visit
    attributes:
      - {name: name, type: string}
      - {name: starts, type: datetime}
      - {name: ends, type: datetime}
    views: {calendar: {starts: starts, ends: ends}}
    permissions: {view: [{group: Staff, where: "name != 'Secret'"}], add: [Staff]}
  - name: Trip
    attributes:
      - {name: name, type: string}
      - {name: leaves, type: date}
      - {name: back, type: datetime, permissions: {view: [Managers]}}
    views: {calendar: {starts: leaves, ends: back}}
    permissions: {add: [Staff, Managers], view: [Staff, Managers]}
  - name: Loan
    attributes:
      - {name: name, type: string}
      - {name: taken, type: datetime}
      - {name: due, type: date, formula: date(taken) + 2}
    views: {calendar: {starts: taken, ends: due}}
    permissions: {view: [Staff]}
"""


@pytest.fixture
def ann(make_user, client):
    """In Berlin, where the clocks go forward on 30 March 2031 and back on 26 October."""
    publish_yaml(DIARY)
    ann = make_user("ann", groups=["Staff"])
    UserPreferences.objects.create(user_id=ann.pk, time_zone="Europe/Berlin")
    client.force_login(ann)
    return ann


def days(client, path, **headers):
    response = client.get(f"/admin/dyn/{path}", headers=headers)
    assert response.status_code == 200
    assert "Secret" not in response.text
    return {each.date.isoformat(): each for week in response.context["weeks"] for each in week}


def names(day):
    return [each.caption.name for each in (*day.bars, *day.blocks)]


def filled(found):
    return {text[5:]: names(day) for text, day in found.items() if names(day)}


def listed(client, day):
    return sorted(each.name for each in client.get(day.list_url).context["cl"].result_list)


def visits(*rows):
    Records("Visit").create([dict(zip(("name", "starts", "ends"), row, strict=False)) for row in rows])


@pytest.mark.slow
def test_a_month_has_each_record_on_its_days_in_the_users_zone(ann, client, make_user, monkeypatch):
    visits(
        ("Carried", "2031-01-01T10:00Z", "2031-02-24T08:00Z"),
        ("Late", "2031-03-04T23:30Z"),
        ("Across", "2031-03-07T10:00Z", "2031-03-10T23:00Z"),
        ("Backwards", "2031-03-20T10:00Z", "2031-03-18T10:00Z"),
        ("Secret", "2031-03-12T10:00Z"),
        ("Undated", None, "2031-03-12T10:00Z"),
    )
    path = "visit/calendar/?day=2031-03-15"
    with CaptureQueriesContext(connection) as captured:
        month = days(client, path)
    few = len(captured)
    assert filled(month) == {
        **{day: ["Carried"] for day in ("02-23", "02-24")},
        "03-05": ["Late"],
        **{day: ["Across"] for day in ("03-07", "03-08", "03-09", "03-10")},
        "03-20": ["Backwards"],
    }
    assert [month[f"2031-03-{day:02}"].bars[0].style[-1] for day in (7, 8, 9, 10)] == ["2", "0", "2", "0"]
    assert month["2031-03-20"].bars[0].ends_too_early
    for text in ("02-24", "03-04", "03-05", "03-10", "03-11", "03-18", "03-20"):
        assert listed(client, month[f"2031-{text}"]) == names(month[f"2031-{text}"])
    assert (next(iter(month)), next(iter(days(client, path, accept_language="de")))) == ("2031-02-23", "2031-02-24")
    assert list(filled(days(client, f"{path}&q=late"))) == ["03-05"]

    visits(*((f"Busy {at}", f"2031-03-12T{at:02}:00Z") for at in range(7)))
    with CaptureQueriesContext(connection) as captured:
        busy = days(client, path)["2031-03-12"]
    assert len(captured) == few
    assert (names(busy), busy.more, len(listed(client, busy))) == ([f"Busy {at}" for at in range(4)], "3", 7)
    monkeypatch.setattr(calendars, "MAX_EVENTS", 4)
    assert [days(client, path)[f"2031-03-{day}"].more for day in (11, 12, 20)] == [None, "", ""]

    Records("Loan").create({"name": "Saw", "taken": "2031-03-03T12:00Z"})
    loans = days(client, "loan/calendar/?day=2031-03-01")
    assert list(filled(loans)) == ["03-03", "03-04", "03-05"]
    assert [listed(client, loans[f"2031-03-0{day}"]) for day in (5, 6)] == [["Saw"], []]
    assert loans["2031-03-03"].add_url is None
    Records("Trip").create({"name": "Rome", "leaves": "2031-03-03", "back": "2031-03-04T12:00Z"})
    assert list(filled(days(client, "trip/calendar/?day=2031-03-01"))) == ["03-03"]
    for bad in ("day=2031-02-30", "day=0001-01-01", "day=9999-12-31", "period=year"):
        assert client.get(f"/admin/dyn/visit/calendar/?{bad}").status_code == 400
    for edge in ("0002-01-01", "1850-01-01", "9998-12-31"):
        assert listed(client, days(client, f"visit/calendar/?day={edge}&period=week")[edge]) == []
    client.force_login(make_user("max", groups=["Managers"]))
    assert list(filled(days(client, "trip/calendar/?day=2031-03-01"))) == ["03-03", "03-04"]
    assert client.get("/admin/dyn/visit/calendar/").status_code == 403


def test_a_week_places_hours_by_the_clock_and_fills_them_into_a_form(ann, client):
    visits(
        ("Short day", "2031-03-30T00:00+01:00", "2031-03-31T00:00+02:00"),
        ("After the jump", "2031-03-30T03:00+02:00", "2031-03-30T04:00+02:00"),
        ("Night", "2031-04-01T23:00+02:00", "2031-04-02T01:00+02:00"),
        *((f"Clash {at}", "2031-04-03T09:00+02:00", "2031-04-03T10:00+02:00") for at in range(4)),
        ("Next", "2031-04-03T10:00+02:00"),
        ("First", "2031-10-26T02:30+02:00", "2031-10-26T02:10+01:00"),
        ("Second", "2031-10-26T02:30+01:00"),
    )

    def places(day):
        return [tuple(int(part.split(":")[1]) for part in each.style.split(";")) for each in day.blocks]

    week = days(client, "visit/calendar/?day=2031-04-01&period=week")
    short = week["2031-03-30"]
    assert (short.hours, names(short), places(short)) == (23, ["Short day", "After the jump"], [(180, 60, 0, 1)])
    assert [hour for hour, url in enumerate(short.slots) if url is None] == [2]
    assert (week["2031-03-31"].hours, names(week["2031-03-31"])) == (None, [])
    assert places(week["2031-04-01"]) + places(week["2031-04-02"]) == [(1380, 60, 0, 1), (0, 60, 0, 1)]
    assert places(week["2031-04-03"]) == [(540, 60, 0, 3), (540, 60, 1, 3), (540, 60, 2, 3), (600, 30, 0, 1)]
    assert week["2031-04-03"].more == "1"
    long = days(client, "visit/calendar/?day=2031-10-26&period=week")["2031-10-26"]
    assert (long.hours, [each.time for each in long.blocks]) == (25, ["2:30 a.m. CEST", "2:30 a.m. CET"])
    assert not any(each.ends_too_early for each in long.blocks)

    trip = days(client, "trip/calendar/?day=2031-04-01&period=week")["2031-04-01"]
    for url in (short.add_url, short.slots[9], long.slots[0], trip.add_url):
        form = Form(client, url.removeprefix("/admin/")).send(name="Added")
        assert "/calendar/?day=2031-" in client.get(form.response.url).url
    moments = [(3, 29, 23), (3, 30, 7), (10, 26, 0)]
    assert values("Visit", "starts")[-3:] == [datetime(2031, *each, tzinfo=UTC) for each in moments]
    assert values("Trip", "leaves") == [date(2031, 4, 1)]
    for bad in ("soon", "", "0001-01-01"):
        assert Form(client, f"dyn/visit/add/?starts={bad}").inputs["starts_0"] == [""]
