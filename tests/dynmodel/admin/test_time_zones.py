from datetime import UTC, datetime

import pytest
from django.test import Client

from dynmodel.storage.preferences import UserPreferences
from tests.support.forms import Form
from tests.support.model import change, publish_yaml, records, rename, values

MODEL = """
entities:
  - name: Visit
    display: starts
    attributes:
      - {name: starts, type: datetime}
      - {name: note, type: string}
      - {name: same, type: datetime, formula: starts}
  - name: Stop
    attributes:
      - {name: visit, type: reference, to: Visit, inline: true}
      - {name: at, type: datetime}
"""
PAGE, VISIT = "dynmodel/time-zone/", "dyn/visit/1/change/"
#: In Berlin, the first and the second 02:30 of that night.
TWICE = datetime(2031, 10, 26, 0, 30, 0, 5, UTC), datetime(2031, 10, 26, 1, 30, 0, 5, UTC)
MORNING = datetime(2031, 1, 30, 8, tzinfo=UTC)


def choose(client, zone):
    assert Form(client, PAGE).send(time_zone=zone).saved


@pytest.fixture
def browser(database, root, client):
    publish_yaml(MODEL)
    records("Stop").create(visit=records("Visit").create(starts=MORNING), at=MORNING)
    client.force_login(root)
    choose(client, "Europe/Berlin")
    return client


def test_each_user_sees_moments_in_their_own_zone_and_is_told_which(browser, make_user, settings):
    for path in ("dyn/visit/", VISIT, "dyn/visit/?_popup=1"):
        text = browser.get(f"/admin/{path}").text
        assert "Jan. 30, 2031, 9 a.m. CET" in text
        assert "Time zone: Europe/Berlin" in text
    for path in ("", "builder/", "dynmodel_agent/run/", "dynmodel_agent/runstatistics/", "dyn/visit/1/history/"):
        assert "Time zone: Europe/Berlin" in browser.get(f"/admin/{path}").text
    assert browser.get("/api/v1/data/Visit/1/").json()["starts"] == "2031-01-30T08:00:00Z"

    other = Client()
    other.force_login(make_user("other", is_superuser=True, is_staff=True))
    assert "8 a.m. UTC" in other.get("/admin/dyn/visit/").text
    settings.DYNMODEL = {"TIME_ZONE": "Asia/Kathmandu"}
    choose(browser, "")
    for each in (browser, other):
        assert "1:45 p.m. UTC+05:45" in each.get("/admin/dyn/visit/").text


def test_a_column_of_moments_sorts_and_leads_to_the_record(browser):
    records("Visit").create(starts=datetime(2030, 1, 1, tzinfo=UTC))
    page = browser.get("/admin/dyn/visit/?o=-2")
    assert [each.pk for each in page.context["cl"].result_list] == [1, 2]
    assert "sortable column-starts sorted descending" in page.text
    assert page.text.count('href="/admin/dyn/visit/1/change/') == 2


def test_the_page_takes_only_a_zone_and_leads_back_only_within_the_site(browser):
    assert "Select a valid choice" in Form(browser, PAGE).send(time_zone="Mars/Olympus").text
    for back, expected in (("/admin/dyn/visit/", "/admin/dyn/visit/"), ("//example.com/", "/admin/")):
        assert Form(browser, f"{PAGE}?next={back}").send().response.url == expected
    assert list(UserPreferences.objects.values_list("time_zone", flat=True)) == ["Europe/Berlin"]
    UserPreferences.objects.update(time_zone="Mars/Olympus")
    assert "Time zone: UTC" in browser.get("/admin/").text
    assert Client().get(f"/admin/{PAGE}").url.startswith("/admin/login/")


def test_a_form_stays_in_the_zone_in_which_it_was_opened(browser):
    form = Form(browser, VISIT)
    assert form.inputs["starts_1"] == ["09:00:00"]
    choose(browser, "Asia/Tokyo")
    refused = form.send(starts_1="noon")
    assert (refused.saved, "Time zone: Europe/Berlin" in refused.text) == (False, True)
    assert refused.send(starts_1="10:00", inline={"1-at_0": "2031-07-30", "1-at_1": "10:00"}).saved
    assert values("Visit", "starts") == [MORNING.replace(hour=9)]
    assert values("Stop", "at") == [MORNING, MORNING.replace(month=7)]
    assert Form(browser, VISIT).inputs["starts_1"] == ["18:00:00"]


def test_a_form_that_outlives_its_sign_in_comes_back_in_its_zone(browser, root):
    form = Form(browser, VISIT)
    choose(browser, "Asia/Tokyo")
    browser.logout()
    address = form.send(starts_1="10:00").response.url
    browser.force_login(root)
    assert Form(browser, address.removeprefix("/admin/")).send().saved
    assert values("Visit", "starts") == [MORNING.replace(hour=9)]


@pytest.mark.slow
@pytest.mark.parametrize("moment", [*TWICE, datetime.max.replace(tzinfo=UTC)], ids=["first", "second", "last"])
def test_an_untouched_moment_is_never_rewritten(browser, moment):
    records("Visit").update(starts=moment)
    records("Stop").update(at=moment)
    assert Form(browser, VISIT).send(note="kept").saved
    form = Form(browser, VISIT)
    change(rename("Visit", "note", "remark"))
    assert form.send(note="moved").send().saved
    assert values("Visit", "remark") == ["moved"]
    assert values("Visit", "starts") == values("Stop", "at") == [moment]
    for path in ("dyn/visit/", "dyn/stop/", "dyn/visit/1/history/"):
        assert browser.get(f"/admin/{path}").status_code == 200


def test_a_time_that_the_clocks_skip_or_repeat_is_refused_with_a_way_out(browser):
    form = Form(browser, VISIT)
    for day, time, words in (
        ("2031-03-30", "02:30", "There is no 02:30 on 2031-03-30 in Europe/Berlin, because the clocks go forward"),
        ("2031-10-26", "02:30", "Write 02:30:00+02:00 for the first, or 02:30:00+01:00 for the second."),
        ("2031-11-26", "02:30:00+02:00", "The clocks in Europe/Berlin are not at +02:00 then."),
        ("2031-10-26", "02:30+99:00", "Enter a valid time."),
        ("2031-10-26", "+01:00", "Enter a valid time."),
        ("0001-01-01", "00:00", "outside the years 1 to 9999"),
        ("0001-01-01", "00:00+01:00", "Enter a valid date."),
    ):
        assert words in form.send(starts_0=day, starts_1=time).text
    for time, moment in zip(("02:30:00+02:00", "02:30:00+01:00"), TWICE, strict=True):
        assert Form(browser, VISIT).send(starts_0="2031-10-26", starts_1=time).saved
        assert values("Visit", "starts") == [moment.replace(microsecond=0)]
        assert Form(browser, VISIT).inputs["starts_1"] == [time]


def test_an_account_with_a_moment_in_the_repeated_hour_can_be_edited(browser, make_user):
    user = make_user("ann", date_joined=TWICE[1].replace(microsecond=0))
    form = Form(browser, f"auth/user/{user.pk}/change/")
    choose(browser, "Asia/Tokyo")
    assert form.send(first_name="Ann").saved
    user.refresh_from_db()
    assert (user.first_name, user.date_joined) == ("Ann", TWICE[1].replace(microsecond=0))


def test_in_a_host_project_the_screens_of_its_own_models_are_left_alone(browser, settings):
    settings.DYNMODEL_STANDALONE = False
    assert "Time zone" not in browser.get("/admin/auth/user/").text
    for path in ("", "dyn/visit/", "builder/"):
        assert "Time zone: Europe/Berlin" in browser.get(f"/admin/{path}").text
