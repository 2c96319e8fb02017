"""Random grants on random rows: each route must give a limited user just what plain Python says that they may see."""

import csv
import io
import json
import os
import random
import re
from urllib.parse import quote

import pytest

from dynmodel.records import Records
from tests.support.model import publish_yaml

#: All but the first are left to `make test-production`. `ORACLE_SEEDS=100` plays more.
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.production] if seed else [])
    for seed in range(int(os.environ.get("ORACLE_SEEDS", 8)))
]

#: Each condition beside its meaning. `rows` has the records by entity and id, and `me` is the user's id.
CONDITIONS = {
    "Team": {
        "lead = user()": lambda team, rows, me: team["lead"] == me,
        "count(customers where owner = user()) > 0": lambda team, rows, me: any(
            (each["team"], each["owner"]) == (team["id"], me) for each in rows["Customer"].values()
        ),
        "in_group('Sales')": lambda team, rows, me: True,
    },
    "Customer": {
        "owner = user()": lambda each, rows, me: each["owner"] == me,
        "owner != user()": lambda each, rows, me: each["owner"] not in (None, me),
        "team.lead = user()": lambda each, rows, me: each["team"] and rows["Team"][each["team"]]["lead"] == me,
        "tier in ('gold', 'silver') and not in_group('Other')": lambda each, rows, me: (
            each["tier"] in ("gold", "silver")
        ),
        "count(helpers where id = user()) > 0": lambda each, rows, me: me in each["helpers"],
        "owner is null or in_group('Other')": lambda each, rows, me: each["owner"] is None,
    },
    "Order": {
        "customer.owner = user()": lambda each, rows, me: rows["Customer"][each["customer"]]["owner"] == me,
        "rank >= 5": lambda each, rows, me: each["rank"] >= 5,
        "customer.tier = 'gold' or rank < 3": lambda each, rows, me: (
            rows["Customer"][each["customer"]]["tier"] == "gold" or each["rank"] < 3
        ),
    },
}
ATTRIBUTES = {
    "Team": """[{name: name, type: string}, {name: lead, type: reference, to: auth.User},
        {name: revenue, type: integer, formula: sum(customers.orders.total)}]""",
    "Customer": """[{name: name, type: string}, {name: owner, type: reference, to: auth.User},
        {name: helpers, type: many, to: auth.User}, {name: tier, type: enum, enumeration: Tier},
        {name: team, type: reference, to: Team}, {name: team_name, type: string, formula: team.name},
        {name: largest, type: integer, formula: max(orders.total)}]""",
    "Order": """[{name: name, type: string}, {name: rank, type: integer}, {name: total, type: integer},
        {name: customer, type: reference, to: Customer, on_delete: cascade, reverse: orders, inline: true},
        {name: copies, type: many, to: Customer, reverse: copied},
        {name: copy_count, type: integer, formula: count(copies)}]""",
}
VIEWS = {
    "Team": {},
    "Customer": {"list": {"search": ["name", "team"], "filters": ["team", "name"]}},
    "Order": {"list": {"columns": ["name", "customer", "copies", "copy_count"], "filters": ["customer", "copies"]}},
}


class World:
    def __init__(self, seed, me, others):
        self.random, self.me, self.users = random.Random(seed), me, [me, me, *others, None]
        self.grants = {
            name: self.random.sample(list(pool), self.random.randint(1, 2)) for name, pool in CONDITIONS.items()
        }
        entities = []
        for name, wheres in self.grants.items():
            permissions = {"view": [{"group": "Other", "where": "true"}], "change": []}
            for where in wheres:
                permissions[self.random.choice(["view", "change"])].append({"group": "Sales", "where": where})
            keys = f"permissions: {json.dumps(permissions)}, views: {json.dumps(VIEWS[name])}"
            entities.append(f"{{name: {name}, attributes: {ATTRIBUTES[name]}, {keys}}}")
        publish_yaml(
            f"enumerations: [{{name: Tier, values: [gold, silver, plain]}}]\nentities: [{', '.join(entities)}]"
        )
        choice, sample = self.random.choice, self.random.sample
        Records("Team").create([{"name": f"team-{n}-", "lead": choice(self.users)} for n in range(1, 5)])
        customers = [
            {"name": f"customer-{n}-", "owner": choice(self.users), "team": choice([1, 2, 3, 4, None])}
            | {"tier": choice(["gold", "silver", "plain", None]), "helpers": sample([me, *others], choice([0, 1]))}
            for n in range(1, 9)
        ]
        Records("Customer").create(customers)
        orders = [
            {"name": f"order-{n}-", "customer": choice(range(1, 9)), "copies": sample(range(1, 9), choice([0, 1, 3]))}
            | {"rank": choice(range(10)), "total": choice(range(1, 1000))}
            for n in range(1, 13)
        ]
        Records("Order").create(orders)
        self.rows = {name: {each["id"]: each for each in Records(name).query().results} for name in CONDITIONS}
        self.seen = {name: {key for key in rows if self._sees(name, key)} for name, rows in self.rows.items()}

    def _sees(self, entity, key):
        return any(
            CONDITIONS[entity][where](self.rows[entity][key], self.rows, self.me) for where in self.grants[entity]
        )

    def visible(self, entity, **equal):
        rows = (self.rows[entity][key] for key in sorted(self.seen[entity]))
        return [each for each in rows if all(each[name] == value for name, value in equal.items())]

    def expected(self, entity):
        def own_view(each):
            if entity == "Team":
                customers = self.visible("Customer", team=each["id"])
                orders = (order for one in customers for order in self.visible("Order", customer=one["id"]))
                return {"revenue": sum(order["total"] for order in orders)}
            if entity == "Customer":
                totals = [order["total"] for order in self.visible("Order", customer=each["id"])]
                name = self.rows["Team"][each["team"]]["name"] if each["team"] in self.seen["Team"] else None
                return {"largest": max(totals, default=None), "team_name": name}
            copies = [key for key in each["copies"] if key in self.seen["Customer"]]
            return {"copies": copies, "copy_count": len(copies)}

        return [each | own_view(each) for each in self.visible(entity)]

    def hidden(self):
        return [(name, key) for name, rows in self.rows.items() for key in rows if key not in self.seen[name]]


def grouped(records, key, value):
    keys = sorted({key(each) for each in records}, key=lambda each: (each is None, each))
    return [{"by": [one], "values": [sum(value(each) for each in records if key(each) == one)]} for one in keys]


def questions(world):
    """By path: the results of a `where`, an `expand` or a summary."""
    teams, customers, orders = ({each["id"]: each for each in world.expected(name)} for name in CONDITIONS)

    def team_of(order):
        return teams.get(customers.get(order["customer"], {}).get("team"), {})

    def orders_of(customer):
        return [each for each in orders.values() if each["customer"] == customer["id"]]

    def matching(records, holds):
        return [each for each in records.values() if holds(each)]

    def expanded(key):
        customer = customers.get(key)
        return customer | {"team": teams.get(customer["team"], customer["team"])} if customer else key

    answers = {
        "Order/?where=customer.name is null": matching(orders, lambda each: each["customer"] not in customers),
        "Order/?where=customer.team.name in ('team-1-', 'team-2-') or 1 / (total - 5000) is null": matching(
            orders, lambda each: team_of(each).get("id") in (1, 2)
        ),
        "Order/?where=customer.team.revenue > 900": matching(
            orders, lambda each: team_of(each).get("revenue", 0) > 900
        ),
        "Customer/?where=count(orders where total > 400) = 1": matching(
            customers, lambda each: sum(order["total"] > 400 for order in orders_of(each)) == 1
        ),
        "Customer/?where=count(copied) = 0": matching(
            customers, lambda each: not any(each["id"] in order["copies"] for order in orders.values())
        ),
        "Order/?expand=customer.team,copies.team": [
            each | {"customer": expanded(each["customer"]), "copies": list(map(expanded, each["copies"]))}
            for each in orders.values()
        ],
        "Order/summary/?by=customer.team.name&value=sum(total)": grouped(
            orders.values(), lambda each: team_of(each).get("name"), lambda each: each["total"]
        ),
        "Order/summary/?by=customer&value=count(copies)&where=rank * 2 < 14": grouped(
            matching(orders, lambda each: each["rank"] < 7),
            lambda each: each["customer"],
            lambda each: len(each["copies"]),
        ),
        "Customer/summary/?by=team_name&value=sum(orders.total)": grouped(
            customers.values(),
            lambda each: each["team_name"],
            lambda each: sum(one["total"] for one in orders_of(each)),
        ),
        "Team/summary/?by=count(customers)&value=sum(revenue)": grouped(
            teams.values(), lambda each: len(world.visible("Customer", team=each["id"])), lambda each: each["revenue"]
        ),
    }
    return {f"data/{quote(path, safe='/?=&')}": results for path, results in answers.items()}


def api_answers(client, world):
    def get(path):
        response = client.get(f"/api/v1/{path}")
        body = b"".join(response.streaming_content) if response.streaming else response.content
        return response.status_code, response.get("ETag"), body.decode("utf-8-sig")

    lists = ["Team/?ordering=-revenue", "Team/?revenue__gt=500", "Customer/?search=team", "Customer/?ordering=largest"]
    lists += ["Customer/?team_name__isnull=true", "Order/?copies__isnull=false", "Order/?copies__in=1,2,3"]
    paths = [f"data/{each}" for each in lists] + ["changes/?size=200", *questions(world)]
    paths += ["data/Order/export/?where=customer.name>'b'", "data/Order/summary/?value=max(customer.name)&search=team"]
    for name, count in (("Team", 4), ("Customer", 8), ("Order", 12)):
        paths += [f"data/{name}/", f"data/{name}/export/"]
        paths += [f"data/{name}/{key}/{tail}" for key in range(1, count + 1) for tail in ("", "history/")]
    return {path: get(path) for path in paths}


def admin_answers(client, world):
    paths = ["", "dyn/_changes/", "dyn/_trash/", "autocomplete/?app_label=dyn&model_name=order&field_name=copies"]
    for name in CONDITIONS:
        paths += [f"dyn/{name.lower()}/{tail}" for tail in ("?_facets=1", "?q=team", "export/csv/")]
        keys = [*sorted(world.seen[name])[:1], *sorted(world.rows[name].keys() - world.seen[name])[:1]]
        paths += [f"dyn/{name.lower()}/{key}/{tail}/" for key in keys for tail in ("change", "history")]
    answers = {}
    for path in paths:
        response = client.get(f"/admin/{path}", follow=True)
        assert response.status_code in (200, 404), path
        text = b"".join(response.streaming_content).decode() if response.streaming else response.text
        # Tokens differ on every page, and a server's clock is printed beside the inputs for times.
        answers[path] = re.sub(r'(value=|"csrf": )"[^"]{40,}"', "", text)
    return answers


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_every_route_gives_what_the_oracle_allows_and_hidden_rows_change_no_answer(seed, make_user, client):
    me = make_user("me", groups=["Sales"])
    world = World(seed, me.pk, [make_user(name, groups=["Sales"]).pk for name in ("second", "third")])
    client.force_login(me)
    api, admin = api_answers(client, world), admin_answers(client, world)

    def results(path):
        return json.loads(api[path][2])["results"]

    for name, seen in world.seen.items():
        assert results(f"data/{name}/") == world.expected(name)
        assert json.loads(api[f"data/{name}/"][2])["count"] == len(seen)
        exported = csv.DictReader(io.StringIO(api[f"data/{name}/export/"][2]))
        assert [int(row["id"]) for row in exported] == sorted(seen)
        assert {each["id"] for each in results("changes/?size=200") if each["entity"] == name} == seen
        listed = admin[f"dyn/{name.lower()}/?_facets=1"]
        assert {int(key) for key in re.findall(f'href="/admin/dyn/{name.lower()}/(\\d+)/change/', listed)} == seen
        for key in world.rows[name]:
            statuses = [api[f"data/{name}/{key}/{tail}"][0] for tail in ("", "history/")]
            assert statuses == [200 if key in seen else 404] * 2
    teams, customers, orders = map(world.expected, CONDITIONS)
    assert results("data/Team/?ordering=-revenue") == sorted(teams, key=lambda each: -each["revenue"])
    assert results("data/Team/?revenue__gt=500") == [each for each in teams if each["revenue"] > 500]
    assert results("data/Customer/?search=team") == [each for each in customers if each["team_name"]]
    assert results("data/Customer/?team_name__isnull=true") == [each for each in customers if not each["team_name"]]
    assert results("data/Order/?copies__isnull=false") == [each for each in orders if each["copies"]]
    assert results("data/Order/?copies__in=1,2,3") == [each for each in orders if {1, 2, 3} & set(each["copies"])]
    for path, expected in questions(world).items():
        assert results(path) == expected, path

    assert world.hidden()
    pages = {**{path: answer[2] for path, answer in api.items()}, **admin}
    for name, key in world.hidden():
        assert [path for path, text in pages.items() if world.rows[name][key]["name"] in text] == []
        # No grant reads these two.
        Records(name).update(key, {"name": f"a team's {key}"} | ({"total": 5000} if name == "Order" else {}))
    for key in [key for name, key in world.hidden() if name == "Order"][:2]:
        Records("Order").delete(key)
    assert api_answers(client, world) == api
    changed = admin_answers(client, world)
    assert [path for path in admin if changed[path] != admin[path]] == []
