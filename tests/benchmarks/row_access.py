"""A first page under the grant `owner = user()`, beside the same filter given by hand, on a million rows."""

from functools import partial

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project, publish

ROWS, OWNERS = 1_000_000, 100
MODEL = """
entities:
  - name: Customer
    attributes: [{name: name, type: string}, {name: owner, type: reference, to: auth.User}]
    permissions: {view: [Accounts, {group: Sales, where: "owner = user()"}]}
"""


def fill():
    """Prints the id of the first salesperson."""
    from django.contrib.auth.models import Group, User
    from django.db import connection

    sales = [User.objects.create_user(f"sales{number}") for number in range(OWNERS)]
    Group.objects.get(name="Sales").user_set.set(sales)
    Group.objects.get(name="Accounts").user_set.add(User.objects.create_user("accounts"))
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO dyn_customer (name, owner_id) "
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS}) "
            f"SELECT 'Customer ' || n, {sales[0].pk} + n % {OWNERS} FROM numbers"
        )
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM ANALYZE dyn_customer")
    print(sales[0].pk)


def measure():
    with new_project() as project:
        server = project.serve("--no-worker")
        publish(project.client(server), MODEL)
        owner = int(project.call(fill))
        granted = partial(project.client(server, project.token("sales0")).call, "GET", "data/Customer/")
        by_hand = partial(
            project.client(server, project.token("accounts")).call, "GET", f"data/Customer/?owner={owner}"
        )
        assert granted() == by_hand()
        assert granted()["count"] == ROWS // OWNERS
        ours, theirs = in_turns(partial(timed, granted), partial(timed, by_hand), rounds=101)
        detail = f"{shown(ours)} against {shown(theirs)}"
        yield Figure("A first page under owner = user()", ours / theirs, "times the time", detail, at_most=1.3)
