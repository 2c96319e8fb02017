"""What releases since 0.2.0 also store, and the proof that it is whole: history, access, reshapes and experiments."""

from tests.support.server import eventually

ENTITIES = [
    {
        "action": "create_entity",
        "entity": "Ticket",
        "attributes": [
            {"name": "number", "type": "string", "default_formula": "concat('T-', pad(next_number(), 3))"},
            {"name": "owner", "type": "reference", "to": "auth.User", "default_formula": "user()"},
            {"name": "topic", "type": "string"},
            {"name": "remark", "type": "string"},
            {"name": "closed", "type": "boolean"},
        ],
    },
    {"action": "update_entity", "entity": "Ticket", "locked": "closed", "history": {"keep_days": 36_500}},
    {
        "action": "set_permissions",
        "entity": "Ticket",
        "permissions": {"add": ["Sales"], "change": [{"group": "Sales", "where": "owner = user()"}]},
    },
    {
        "action": "set_automation",
        "entity": "Ticket",
        "automation": {"name": "close", "trigger": "button", "groups": ["Sales"], "do": [{"set": {"closed": "true"}}]},
    },
    {"action": "set_report", "report": {"name": "tickets", "of": "Ticket", "values": ["count()"], "chart": "number"}},
]
RESHAPE = [
    {"action": "create_entity", "entity": "Topic", "attributes": [{"name": "name", "type": "string"}]},
    {
        "action": "update_attribute",
        "entity": "Ticket",
        "attribute": "topic",
        "changes": {"type": "reference", "to": "Topic", "create_missing": True},
    },
    {
        "action": "create_entity",
        "entity": "Remark",
        "attributes": [
            {"name": "ticket", "type": "reference", "to": "Ticket", "on_delete": "cascade"},
            {"name": "text", "type": "string"},
        ],
        "fill": {"from": "Ticket", "where": "remark is not null", "with": {"ticket": "id", "text": "remark"}},
    },
    {"action": "remove_attribute", "entity": "Ticket", "attribute": "remark"},
]


def store_tickets(admin, clerk, publish):
    before_reshape = publish(admin, *ENTITIES)
    admin.call("POST", "data/Ticket/", {"topic": "Billing", "remark": "Twice"}, expect=201)
    clerk.call("POST", "data/Ticket/", [{"topic": " billing"}, {"topic": "Delivery"}], expect=201)
    clerk.call("PATCH", "data/Ticket/2/", {"remark": "Urgent"})
    clerk.call("POST", "data/Ticket/2/automations/close/")
    deletion = admin.http.delete("data/Ticket/3/").headers["Change-Set"]
    after_reshape = publish(admin, *RESHAPE)
    return {"before_reshape": before_reshape, "after_reshape": after_reshape, "deletion": deletion}


def store_experiment(admin, judged):
    admin.call("PUT", f"agents/greeter/runs/{judged}/rating/", {"passed": True, "label": "warm"})
    admin.call("POST", "datasets/", {"name": "greetings", "agent": "greeter"}, expect=201)
    example = {"args": ["Bo"], "answers": ["Hi"], "expected": "Hi, Bo, on visit 1 of 1"}
    admin.call("POST", "datasets/greetings/examples/", example, expect=201)
    return run_experiment(admin)["id"]


def run_experiment(admin):
    body = {"dataset": "greetings", "evaluators": ["equals-expected"], "variants": [{"name": "only"}]}
    path = f"experiments/{admin.call('POST', 'experiments/', body, expect=202)['id']}/"
    return eventually(lambda: (found := admin.call("GET", path))["status"] == "FINISHED" and found)


def prove_tickets(admin, clerk, reader, facts):
    def rows(client, entity, *names):
        return [[each[name] for name in names] for each in client.call("GET", f"data/{entity}/")["results"]]

    def restore(version):
        body = {"baseline_version_id": admin.call("GET", "model/")["version_id"], "confirm": True}
        admin.call("POST", f"model/versions/{facts[version]}/restore/", body, expect=201)

    assert rows(clerk, "Ticket", "number", "closed") == [["T-002", True]]
    clerk.call("PATCH", "data/Ticket/2/", {"closed": False}, expect=409)
    history = admin.call("GET", "data/Ticket/2/history/")["results"]
    assert [(each["action"], each["actor"]) for each in history] == [("update", "clerk"), ("create", "clerk")]
    assert rows(reader, "Ticket", "topic") == [[1], [1]]
    reader.call("GET", "data/Customer/", expect=403)
    reader.call("DELETE", "data/Ticket/1/", expect=403)
    assert admin.call("POST", "data/Ticket/", {}, expect=201)["number"] == "T-004"

    restore("before_reshape")
    admin.call("POST", f"change-sets/{facts['deletion']}/undo/", {})
    expected = [["Billing", "Twice"], [" billing", "Urgent"], ["Delivery", None], [None, None]]
    assert rows(admin, "Ticket", "topic", "remark") == expected
    restore("after_reshape")
    assert rows(admin, "Topic", "name") == [["Billing"], ["Delivery"]]
    assert rows(admin, "Remark", "ticket", "text") == [[1, "Twice"], [2, "Urgent"]]


def prove_experiment(admin, facts):
    (rating,) = admin.call("GET", f"evaluations/?run_id={facts['judged']}&evaluator=human-rating")["results"]
    assert (rating["passed"], rating["label"]) == (True, "warm")
    for experiment in (admin.call("GET", f"experiments/{facts['experiment']}/"), run_experiment(admin)):
        assert [(each["runs"], each["passed"]) for each in experiment["variants"]] == [(1, 1)]
