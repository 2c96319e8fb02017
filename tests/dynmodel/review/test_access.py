import json
from io import StringIO

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.models import Version
from dynmodel.publishing import ConfirmationRequiredError, publish
from dynmodel.records import Records
from dynmodel.review import review
from dynmodel.review.access import counting
from tests.support.model import add, change, edited, findings_of, publish_yaml, remove, rename, snapshot, update

FIRM = """
enumerations: [{name: Stage, values: [open, won, lost]}]
entities:
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: owner, type: reference, to: auth.User}
      - {name: helpers, type: many, to: auth.User}
      - {name: stage, type: enum, enumeration: Stage}
      - {name: salary, type: integer, permissions: {view: [Accounts]}}
      - {name: bonus, type: integer}
      - {name: note, type: string, permissions: {view: [Accounts]}}
      - {name: is_big, type: boolean, formula: bonus > 100}
    permissions: {view: [Accounts], change: [{group: Sales, where: "owner = user()"}]}
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: total, type: integer}
    permissions: {view: [{group: Sales, where: "customer.owner = user()"}]}
"""
#: Where further keys of Customer go.
KEYS = "    permissions: {view: [Acc"
OWN = "owner = user()"


@pytest.fixture
def team(make_user):
    """Ann owns customers 1 and 2 and helps with 3, which Bo owns. Nobody owns 4."""
    publish_yaml(FIRM)
    users = {name: make_user(name, groups=["Sales"]) for name in ("ann", "bo")}
    users["cy"] = make_user("cy", groups=["Accounts"])
    ann, bo = users["ann"].pk, users["bo"].pk
    Records("Customer").create(
        [
            {"owner": ann, "stage": "open", "salary": 5, "bonus": 1},
            {"owner": ann, "stage": "won", "bonus": 200},
            {"owner": bo, "stage": "lost", "salary": 7, "bonus": 50, "helpers": [ann]},
            {"stage": "open"},
        ]
    )
    Records("Order").create([{"customer": key, "total": 10} for key in (1, 3, 3)])
    return users


def sales(where):
    return {"group": "Sales", "where": where}


def grant(entity="Customer", **lists):
    return {"action": "set_permissions", "entity": entity, "permissions": lists}


def widened(*operations):
    found = (each for each in review(edited(*operations)).findings if each.code == "ACCESS_WIDENS")
    return {" ".join(filter(None, (each.attribute, each.key[-1]))): each.rows for each in found}


def advice(code, *operations):
    return [each.message for each in review(edited(*operations)).findings if each.code == code]


@pytest.mark.parametrize(
    "where",
    [
        "stage = 'open'",
        "owner = user() and stage != 'won'",
        "owner = user() or is_big",
        "count(helpers where id = user()) > 0",
        "in_group('Managers') or user() = owner",
        "owner != user()",
        "sum(orders.total) > 10 and not in_group('Managers')",
    ],
)
def test_the_review_foretells_what_each_member_then_gets(team, make_user, where):
    team["di"] = make_user("di", groups=["Sales", "Managers"])
    del team["cy"]

    def seen():
        return {name: {each["id"] for each in Records("Customer", user).query().results} for name, user in team.items()}

    before, edit = seen(), edited(grant(change=[sales(where)]))
    result = review(edit)
    publish(edit, confirm=True)
    after = seen()
    (access,) = result.access
    told = {name: each.view for each in access.members for name in each.usernames if name != "cy"}
    assert {name: (each.before, each.after, each.gained) for name, each in told.items()} == {
        name: (len(before[name]), len(after[name]), len(after[name] - before[name])) for name in team
    }
    assert access.seen_by_nobody == 4 - len(set().union(*after.values()))
    gained = set().union(*(after[name] - before[name] for name in team))
    questions = [each for each in result.findings if each.severity == "confirm"]
    assert [{sample["id"] for sample in each.samples} for each in questions] == [gained, gained] * bool(gained)
    assert [each.rows for each in questions] == [len(gained)] * len(questions)


def test_consent_to_widening_covers_only_the_records_that_were_shown(team):
    edit = edited(grant(view=["Accounts", "Sales"], change=[sales(OWN)]))
    (finding,) = (each for each in review(edit).findings if each.severity == "confirm")
    assert finding.message == "Members of Sales would be able to view 4 records of Customer that they may not view now."
    consent = [{"id": finding.id, "rows": finding.rows}]
    added = Records("Customer").create({})
    with pytest.raises(ConfirmationRequiredError, match="This widens access"):
        publish(edit, confirm=consent)
    Records("Customer").delete(added["id"])
    assert publish(edit, confirm=consent).changed


def test_what_gives_nobody_anything_needs_no_confirming(team, make_user):
    make_user("gone", groups=["Former"], is_active=False)
    make_user("boss", groups=["Former"], is_superuser=True)
    change({"action": "create_entity", "entity": "Empty"}, grant("Empty", view=["Sales"]))
    change(grant("Empty", add=["Sales"], change=["Sales", "Accounts"]))
    change(grant(view=["Accounts", "Former", "Interns"], change=[sales(OWN)]))
    change(update("Customer", "note", permissions={"view": ["Sales"], "change": []}))
    change(grant(view=["Accounts"], change=[sales(f"{OWN} and stage != 'open'")]))
    assert review(edited(rename("Customer", "owner", "rep"))).access == ()
    later = grant(view=["Accounts"], change=[sales(f"{OWN} and stage in ('won', 'lost') or bonus < 0")])
    assert (widened(later), len(advice("ACCESS_MAY_WIDEN", later))) == ({}, 2)


def test_a_new_action_widens(team):
    lists = {"view": ["Accounts"], "change": [sales(OWN)]}
    assert widened(grant(**lists, add=[sales(OWN)], delete=["Sales"])) == {"add": None, "delete": 3}
    change(grant(**lists, add=[sales(OWN)]), confirm=True)
    assert widened(grant(**lists, add=[sales(f"{OWN} and bonus > 0")])) == {}
    assert widened(grant(**lists, add=["Sales"])) == {"add": None}


def test_a_grant_widens_through_the_formulas_and_values_that_it_reads(team):
    change(grant(view=["Accounts", sales("is_big or stage = 'won'")]), confirm=True)
    assert widened(update("Customer", "is_big", formula="bonus > 10")) == {"view": 1}
    assert widened(update("Customer", "is_big", formula="bonus > 500")) == {}
    assert widened(update("Customer", "bonus", fill="999", required=True)) == {"view": 1}
    merge = {"action": "remove_enum_value", "enumeration": "Stage", "value": "open", "merge_into": "won"}
    assert widened(merge) == {"view": 2}
    assert "Sales may view" in findings_of(remove("Customer", "stage"))["INVALID_FORMULA"].message


def test_a_grant_on_a_link_that_the_same_publish_fills_is_counted_on_the_filled_rows(team):
    edit = (
        add("Order", "seller", "reference", to="auth.User", fill=f"if(id = 2, {team['ann'].pk}, {team['bo'].pk})"),
        grant("Order", view=[sales("seller = user()")]),
    )
    assert widened(*edit) == {"view": 2}
    (access,) = review(edited(*edit)).access
    assert [(each.usernames, each.view.after, each.view.gained) for each in access.members] == [
        (("ann",), 1, 1),
        (("bo",), 2, 1),
    ]


def test_an_attribute_widens_where_its_new_readers_have_records(team):
    assert widened(update("Customer", "salary", permissions={})) == {"salary view": 2, "salary change": 3}
    read_only = {"view": ["Accounts", "Sales"], "change": []}
    assert widened(update("Customer", "salary", permissions=read_only)) == {"salary view": 2}
    change(add("Customer", "double", "integer", formula="salary * 2"))
    assert widened(update("Customer", "double") | {"clear": ["formula"]}) == {"double view": 2}


def test_a_formula_with_its_own_view_list_widens_only_over_what_is_hidden(team):
    own = {"view": ["Sales"]}
    assert widened(add("Customer", "twice", "integer", formula="bonus * 2", permissions=own)) == {}
    assert widened(add("Customer", "twice", "integer", formula="salary * 2", permissions=own)) == {"twice view": 3}
    change(add("Customer", "revenue", "integer", formula="sum(orders.total)"))
    assert widened(update("Customer", "revenue", permissions=own)) == {"revenue view": 3}
    change(update("Customer", "revenue", permissions=own), confirm=True)
    assert widened(rename("Order", "total", "amount")) == {}
    assert widened(update("Customer", "revenue", formula="max(orders.total)")) == {"revenue view": 3}


def test_many_members_take_a_bounded_number_of_queries(team, django_user_model, monkeypatch):
    users = django_user_model.objects.bulk_create(django_user_model(username=f"user{each}") for each in range(600))
    Group.objects.get(name="Sales").user_set.add(*users)
    Records("Customer").update(4, {"owner": users[-1].pk})
    Records("Order").create({"customer": 4})
    edit = edited(grant("Order", change=[sales("customer.owner = user()")]))
    with CaptureQueriesContext(connection) as queries:
        result = review(edit)
    (access,), (finding,) = result.access, result.findings
    assert (finding.rows, access.seen_by_nobody, len(access.members), access.more_users) == (4, 0, 50, 552)
    assert len(queries) < 200
    assert "would be able to view 4 records" in findings_of(grant("Order", view=["Sales"]))["ACCESS_WIDENS"].message
    monkeypatch.setattr(counting, "MAX_PASSES", 5)
    result = review(edited(grant("Order", view=[sales("count(customer.helpers where id = user()) > 0")])))
    assert (result.findings[0].rows, result.access[0].seen_by_nobody) == (4, None)
    assert "might be able to view up to 4 records" in result.findings[0].message


def test_the_restore_page_and_the_command_show_who_gets_what(team, admin_client, tmp_path):
    change(grant(view=[sales(f"{OWN} and stage = 'open'")]))
    page = admin_client.get(f"/admin/dynmodel/version/{Version.objects.get(number=1).id}/restore/").content.decode()
    assert all(words in page for words in ("Widens access:", "4 new", "now 1", "at least one member"))
    (file := tmp_path / "model.yaml").write_text(FIRM.replace("view: [Accounts], change", "view: [Audit], change"))
    with pytest.raises(CommandError, match=r"--accept ACCESS_WIDENS:.*:permissions:view=2"):
        call_command("dynmodel_model", "review", str(file), stdout=(out := StringIO()), stderr=StringIO())
    assert out.getvalue().splitlines()[-4:] == [
        "Access to Customer, which has 4 records:",
        "    ann (Sales): view 2 (1 new, now 1), change 2 (2 new, now 0), delete 0, add none",
        "    bo (Sales): view 1 (1 new, now 0), change 1 (1 new, now 0), delete 0, add none",
        "    1 record would be seen by nobody but superusers. Groups with no members: Audit.",
    ]
    findings = review(snapshot(file.read_text())).model_dump(mode="json")["findings"]
    assert "ann" not in json.dumps(findings)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (KEYS, "rules: [{name: cap, check: bonus <= salary}]", "cap of Customer reads Customer.salary"),
        (KEYS, "rules: [{name: cap, check: bonus <= sum(orders.total)}]", "reads records of Order"),
        (KEYS, "locked: salary > 5", "The `locked` of Customer reads Customer.salary"),
        (KEYS, "rules: [{name: cap, check: salary > 0}]", None),
        (KEYS, "rules: [{name: cap, check: bonus > 0}]", None),
        ('"owner = user()"', '"owner = user() and salary > 0"', "Sales may change records of Customer reads"),
        ("name: bonus,", "name: bonus, on_save: salary / 10,", "The `on_save` of Customer.bonus reads Customer.salary"),
        ("name: bonus,", "name: bonus, default_formula: salary,", "The `default_formula` of Customer.bonus reads"),
        ("name: note,", "name: note, on_save: concat(salary),", None),
    ],
)
def test_advice_is_given_once_where_a_formula_tells_of_a_hidden_value(database, old, new, words):
    def told(text):
        return [each.message for each in review(snapshot(text)).findings if each.code == "REVEALS_HIDDEN_VALUE"]

    text = FIRM.replace(old, f"    {new}\n{old}" if old == KEYS else new)
    assert [words in each and "members of Sales may not view" in each for each in told(text)] == [True] * bool(words)
    publish_yaml(text)
    assert told(text + "  - {name: Other}") == []


def test_groups_in_formulas_are_created_and_a_likely_misspelling_is_noted(team):
    def rule(group):
        return {"action": "set_rule", "entity": "Order", "rule": "cap", "check": f"total < 99 or IN_GROUP('{group}')"}

    assert "Did you mean 'Accounts'?" in advice("GROUP_LOOKS_MISSPELT", rule("acounts"))[0]
    assert advice("GROUP_LOOKS_MISSPELT", rule("Managers")) == []
    assert "INVALID_GROUP" in findings_of(rule("x" * 151))
    change(rule("Managers"))
    assert Group.objects.filter(name="Managers").exists()
