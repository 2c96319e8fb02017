"""A record's history with a million changes in the log, beside the same with ten thousand."""

from functools import partial

import yaml

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project
from tests.support.cluster import PASSWORD, Browser
from tests.support.forms import Form

ROUNDS = 100
#: The id of a loaded record that nothing changes. A query that walks the log from its end finds its entry last.
UNTOUCHED = 1


def load(client, customers):
    """Imports them as a new entity, of which clerks may see all but the margin."""
    rows = "".join(f"Customer {number},{number},{number}\n" for number in range(100, 100 + customers))
    proposal = client.http.post("imports/", files={"files": ("customer.csv", f"name,rate,margin\n{rows}")}).json()
    document = yaml.safe_load(proposal["candidate_yaml"])
    [entity] = document["entities"]
    entity["permissions"] = {"view": ["Clerks"]}
    for attribute in entity["attributes"]:
        attribute.pop("unique", None)
        if attribute["name"] == "margin":
            attribute["permissions"] = {"view": ["Accounts"]}
    body = {"baseline_version_id": None, "candidate_yaml": yaml.safe_dump(document), "confirm": True}
    client.call("POST", f"imports/{proposal['id']}/apply/", body, expect=201)


def fill(*edited):
    """Changes the records in turn, so that each history is spread over the whole log. Prints the log's length."""
    from django.contrib.admin.models import CHANGE, LogEntry
    from django.contrib.auth.models import Group, User
    from django.contrib.contenttypes.models import ContentType
    from django.db import connection
    from django.db.models import F

    from dynmodel.admin.changes.django_log import _IN_CHANGE_LOG
    from dynmodel.host import get_entity_class
    from dynmodel.records.models import Change

    clerk = User.objects.create_user("clerk", password=PASSWORD, is_staff=True)
    clerk.groups.add(Group.objects.get_or_create(name="Clerks")[0])
    customers, cursor, log = get_entity_class("Customer").objects, connection.cursor(), Change._meta.db_table
    customers.exclude(id__in=(UNTOUCHED, *edited)).update(rate=F("rate") + 1)
    others = Change.objects.latest("id")
    columns = ", ".join(f'"{each.column}"' for each in Change._meta.fields if not each.primary_key)
    for number in range(ROUNDS):
        name = "margin" if number % 4 == 0 else "rate"
        customers.filter(id__in=edited).update(**{name: F(name) + 1})
        if number:
            # The other records' changes are copies of their first, which saves minutes.
            first = f"SELECT {columns} FROM {log} WHERE id <= %s AND action = 'update'"
            cursor.execute(f"INSERT INTO {log} ({columns}) {first}", [others.pk])
    # Each save in the admin also leaves an entry in Django's own log, which the History page reads.
    cursor.execute(
        f"INSERT INTO {LogEntry._meta.db_table} "
        "(action_time, object_id, object_repr, action_flag, change_message, content_type_id, user_id) "
        f"SELECT occurred_at, record_id, '', %s, %s, %s, %s FROM {log} WHERE action = 'update'",
        [CHANGE, _IN_CHANGE_LOG, ContentType.objects.get_for_model(customers.model).pk, clerk.pk],
    )
    if connection.vendor == "postgresql":
        # Autovacuum would. Nothing analyses an installation's SQLite file.
        cursor.execute("ANALYZE")
    print(Change.objects.count())


def fetch(http, path):
    return http.get(path).raise_for_status()


def prepare(project, changes):
    """Returns the request of each case."""
    server = project.serve("--no-worker", DYNMODEL_ADMIN_PASSWORD=PASSWORD)
    admin = project.client(server)
    load(admin, changes // ROUNDS)
    created = admin.call("POST", "data/Customer/", {"name": "Typed in", "rate": 1, "margin": 1}, expect=201)["id"]
    loaded = created // 2
    assert int(project.call(fill, created, loaded)) == changes + 2
    cases = {}
    for username, edits in (("admin", ROUNDS), ("clerk", ROUNDS * 3 // 4)):
        client, browser = project.client(server, project.token(username)), Browser(server.url)
        project.clients.append(browser)
        assert Form(browser, "login/").send(username=username, password=PASSWORD).saved
        for record, key, count in (
            ("a created record", created, edits + 1),
            ("a loaded record", loaded, edits + 1),
            ("a loaded record with no edit", UNTOUCHED, 1),
        ):
            api = partial(fetch, client.http, f"data/Customer/{key}/history/")
            page = partial(fetch, browser.http, f"/admin/dyn/customer/{key}/history/")
            assert api().json()["count"] == count
            assert ("Margin" in page().text) == (username == "admin" and key != UNTOUCHED)
            cases |= {f"{record}, for {username}, by the API": api, f"{record}, for {username}, as a page": page}
    return cases


def measure():
    with new_project() as large, new_project() as small:
        sides = prepare(large, 1_000_000), prepare(small, 10_000)
        for name in sides[0]:
            many, few = in_turns(*(partial(timed, side[name]) for side in sides), rounds=31)
            detail = f"{shown(many)} against {shown(few)}"
            yield Figure(f"With 1,000,000 changes, {name}", many / few, "times the time", detail, at_most=1.5)
