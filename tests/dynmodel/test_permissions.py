"""An attribute that a group may not view must not show by any route."""

import pytest
from django.test import Client

from dynmodel.admin.edits import read_shown
from tests.support.forms import Form
from tests.support.model import change, publish_yaml, records, rename, update, values

STAFF = """
entities:
  - name: Team
    attributes:
      - {name: name, type: string}
      - {name: size, type: integer, formula: count(people)}
      - {name: payroll, type: integer, formula: sum(people.salary)}
      - {name: budget, type: integer, formula: sum(people.salary) + 1, permissions: {view: [Leads]}}
      - {name: well_paid, type: boolean, formula: count(people where yearly > 0) > 0}
    permissions: {view: [Clerks, Leads, Guests]}
  - name: Person
    attributes:
      - {name: name, type: string, permissions: {view: [Clerks, Payroll]}}
      - {name: nickname, type: string}
      - {name: secret, type: string, permissions: {view: [Payroll]}}
      - {name: salary, type: integer, permissions: {view: [Payroll]}}
      - {name: yearly, type: integer, formula: salary * 12}
      - {name: grade, type: integer, permissions: {change: [Payroll]}}
      - {name: flagged, type: boolean, permissions: {view: []}}
      - {name: team, type: reference, to: Team, inline: true}
      - {name: mentor, type: reference, to: Person, reverse: pupils}
    permissions: {add: [Clerks], change: [Clerks, Payroll, Leads], delete: [Leads]}
    views: {list: {ordering: [salary], filters: [secret, flagged, mentor], search: [secret, nickname, mentor]}}
"""
SECRETS = ("hush", "7171", "86052", "14342")


@pytest.fixture
def staff(database):
    publish_yaml(STAFF)
    team = records("Team").create(name="Blue")
    mentor = records("Person").create(name="Realname", nickname="Nick", secret="hush", salary=7171, grade=3, team=team)
    records("Person").create(name="Other", salary=7171, mentor=mentor, team=team)


@pytest.fixture
def member_of(staff, make_user, api_for):
    return lambda group: api_for(make_user(group.lower(), groups=[group]))


def test_the_api_leaves_out_hidden_attributes_and_the_formulas_that_read_them(member_of):
    clerk, lead, guest = map(member_of, ("Clerks", "Leads", "Guests"))
    assert list(clerk.json("GET", "data/Person/1/")) == ["id", "name", "nickname", "grade", "team", "mentor"]
    assert list(clerk.json("GET", "data/Team/1/")) == ["id", "name", "size"]
    assert lead.json("GET", "data/Team/1/")["budget"] == 14343
    assert list(guest.json("GET", "data/Team/1/")) == ["id", "name"]
    assert member_of("Payroll").json("GET", "data/Person/1/")["yearly"] == 86052
    assert "salary" not in clerk.json("PATCH", "data/Person/1/", {"nickname": "N"})


def test_hidden_attributes_cannot_be_filtered_sorted_searched_or_written(member_of):
    clerk = member_of("Clerks")
    change(rename("Person", "salary", "pay"), {"action": "rename_entity", "entity": "Person", "new_name": "Worker"})
    for query in ("pay__gt=1", "yearly=1", "ordering=-pay", "ordering=yearly"):
        clerk("GET", f"data/Worker/?{query}", expect=403)
    assert "secret" not in clerk.json("GET", "data/Worker/?secre=1", expect=400)["message"]
    assert [clerk.json("GET", f"data/Worker/?search={word}")["count"] for word in ("hush", "nick", "realname")] == [
        0,
        1,
        1,
    ]
    assert member_of("Leads").json("GET", "data/Worker/?search=realname")["count"] == 0
    for body in ({"pay": 7171}, {"grade": 4}):
        clerk("PATCH", "data/Worker/1/", body, 403)
        clerk("POST", "data/Worker/", body, 403)
    clerk("PUT", "data/Worker/1/", {**clerk.json("GET", "data/Worker/1/"), "nickname": "New"}, 200)
    assert list(records("Worker").values_list("nickname", "pay", "grade").get(id=1)) == ["New", 7171, 3]


def test_no_admin_page_shows_what_is_hidden(member_of):
    lead = member_of("Leads").client
    pages = [
        "",
        "dyn/person/",
        "dyn/person/?_facets=1",
        "dyn/person/1/change/",
        "dyn/person/2/change/",
        "dyn/person/1/delete/",
        "dyn/person/1/history/",
        "dyn/team/",
        "dyn/team/1/change/",
        "autocomplete/?app_label=dyn&model_name=person&field_name=mentor",
    ]
    for path in pages:
        response = lead.get(f"/admin/{path}")
        # A CSRF token or a fingerprint may hold any digits.
        text = "".join(line for line in response.text.splitlines() if 'type="hidden"' not in line)
        assert (response.status_code, [each for each in (*SECRETS, "Realname") if each in text]) == (200, []), path
    assert len(read_shown(Form(lead, "dyn/person/1/change/").inputs["_shown"][0])) == 3
    assert [each.pk for each in lead.get("/admin/dyn/person/").context["cl"].result_list] == [2, 1]
    assert lead.get("/admin/dyn/person/?q=hush").context["cl"].result_count == 0
    for query in ("secret__exact=hush", "flagged__isnull=True", "salary__gt=1", "mentor__salary=1"):
        assert lead.get(f"/admin/dyn/person/?{query}").status_code == 400


def test_a_form_writes_only_what_the_user_may_change(member_of):
    form = Form(member_of("Clerks").client, "dyn/person/1/change/")
    assert "grade" not in form.inputs
    assert form.send(nickname="New", grade="9", salary="1", secret="").saved
    assert list(records("Person").values_list("nickname", "grade", "salary", "secret").get(id=1)) == [
        "New",
        3,
        7171,
        "hush",
    ]


def test_a_field_that_was_not_on_the_form_is_not_emptied_when_access_widens(staff, make_user):
    user, client = make_user("clerk", groups=["Clerks"]), Client()
    client.force_login(user)
    form = Form(client, "dyn/person/1/change/")
    user.groups.add(user.groups.model.objects.get(name="Payroll"))
    assert form.send(nickname="New").saved
    assert (values("Person", "secret")[0], values("Person", "grade")[0]) == ("hush", 3)


def test_a_required_attribute_that_the_user_cannot_set_is_a_refusal(member_of):
    clerk = member_of("Clerks")
    change(update("Person", "salary", required=True), update("Person", "secret", required=True, fill="'x'"))
    refusal = "A value that you may not see is missing or not allowed. Ask an administrator."
    assert clerk.json("POST", "data/Person/", {}, 400)["fields"] == {"__all__": [refusal]}
    page = Form(clerk.client, "dyn/person/add/").send().text
    assert (refusal in page, "Salary" in page) == (True, False)
