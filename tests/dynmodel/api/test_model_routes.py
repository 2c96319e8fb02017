from uuid import uuid4

import pytest

from tests.support.model import add, publish_yaml, records, remove, values
from tests.support.shop import SHOP


def live(api):
    model = api.json("GET", "model/")
    return {"baseline_version_id": model["version_id"], "candidate_yaml": model["content"]}


def test_a_publish_answers_201_and_then_200_and_is_listed_as_a_version(api):
    assert live(api) == {"baseline_version_id": None, "candidate_yaml": "format: 1\nentities: []\n"}
    first = {"baseline_version_id": None, "candidate_yaml": SHOP}
    published = api.json("POST", "model/publish/", first, 201)
    assert api.json("POST", "model/publish/", live(api), 200) == published
    assert api.json("POST", "model/publish/", first, 409)["code"] == "STALE_BASELINE"
    (listed,) = api.json("GET", "model/versions/")["results"]
    assert (listed["id"], listed["author"], len(listed["changes"])) == (published["version_id"], "root", 3)
    assert api.json("GET", f"model/versions/{listed['id']}/") == {**listed, "content": live(api)["candidate_yaml"]}
    api("GET", f"model/versions/{uuid4()}/", expect=404)


def test_an_invalid_document_gets_the_same_findings_from_review_and_publish(api):
    snapshot = {"baseline_version_id": None, "candidate_yaml": SHOP.replace("to: Customer", "to: Client")}
    review, refusal = api.json("POST", "model/review/", snapshot), api.json("POST", "model/publish/", snapshot, 422)
    assert (review["valid"], refusal["code"]) == (False, "MODEL_INVALID")
    assert review["findings"] == refusal["findings"]
    (finding,) = review["findings"]
    assert (finding["entity"], finding["attribute"], finding["line"]) == ("Order", "customer", 11)


def test_operations_edit_a_snapshot_and_a_loss_needs_confirming(shop, api):
    records("Customer").create(name="Cafe")
    before = live(api)
    as_plan_step = {"id": "2", "action": "remove_attribute", "entity": "Customer", "arguments": {"attribute": "name"}}
    edited = api.json(
        "POST", "model/operations/", {**before, "operations": [add("Order", "due", "date"), as_plan_step]}
    )
    assert "name: due" in edited["candidate_yaml"]
    assert live(api) == before
    refusal = api.json("POST", "model/publish/", edited, 409)
    assert refusal["code"] == "CONFIRMATION_REQUIRED"
    api("POST", "model/publish/", {**edited, "confirm": [refusal["findings"][0]["id"]]}, 201)
    assert (
        "no attribute"
        in api.json("POST", "model/operations/", {**before, "operations": [remove("Order", "x")]}, 400)["message"]
    )


def test_each_user_has_a_working_copy_that_may_be_broken(api, api_for, make_user):
    snapshot = {"baseline_version_id": None, "candidate_yaml": "entities: [\n"}
    api("PUT", "model/working-copy/", snapshot, 200)
    assert api.json("GET", "model/working-copy/") == snapshot
    api_for(make_user("other", manager=True))("GET", "model/working-copy/", expect=404)
    api("DELETE", "model/working-copy/", expect=204)
    api("GET", "model/working-copy/", expect=404)


@pytest.mark.parametrize("path", ["model/publish/", "model/review/", "model/operations/", "runs/", "data/Order/"])
def test_a_body_that_makes_no_sense_is_refused_in_the_error_shape(shop, api, path):
    bodies = [
        b"{",
        b"\xff\xfe{",
        b"null",
        b"5",
        b"[1]",
        b"[" * 100_000,
        b'{"self": 1}',
        b'{"a": NaN}',
        b'{"a": 1e99999999999999999999}',
    ]
    bodies += [
        b'{"%s": "%s"}' % (key, text) for key in (b"candidate_yaml", b"text") for text in (b"\\u0000", b"\\ud800")
    ]
    for body in bodies:
        assert api.json("POST", path, body, 400)["code"] == "INVALID_ARGUMENT", body
    assert api.json("POST", path, b" " * 12_000_001, 413)["code"] == "TOO_LARGE"
    assert api.client.post(f"/api/v1/{path}", {"a": "form"}).json()["code"] == "INVALID_ARGUMENT"
    assert api.json("GET", f"{path}?a=%00", expect=400)["code"] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("path", ["model/publish/", "model/review/"])
def test_a_document_past_the_limit_is_too_large(api, path):
    assert api.json("POST", path, {"candidate_yaml": "#" * 5_000_001}, 413)["code"] == "TOO_LARGE"


def test_a_working_copy_is_not_overwritten_by_one_who_has_not_seen_it(api):
    def put(text, tag):
        body = {"candidate_yaml": text}
        return api.client.put("/api/v1/model/working-copy/", body, "application/json", headers={"If-Match": tag})

    none = api("GET", "model/working-copy/?missing=null", expect=200)["ETag"]
    first = put("# one", none)["ETag"]
    assert [put(*each).status_code for each in [("# two", none), ("# one", none), ("# two", first)]] == [409, 200, 200]


def test_an_outline_reads_a_text_and_says_where_it_cannot(api):
    read = api.json("POST", "model/outline/", {"candidate_yaml": "entities:\n- {name: A, display: b}"})
    assert (read["document"]["entities"][0]["name"], read["findings"][0]["line"]) == ("A", 2)
    assert {"kind": "added", "text": "- name: A"} in read["diff"]
    assert api.json("POST", "model/outline/", {"candidate_yaml": "["})["document"] is None
    api("POST", "model/rebase/", {"candidate_yaml": "["}, 422)


@pytest.mark.parametrize(
    ("operations", "code", "left"),
    [
        ([remove("Part", "size"), add("Part", "size", "string")], "REMOVAL_HIDES_VALUES", [None]),
        (
            [
                {"action": "remove_entity", "entity": "Part"},
                {"action": "create_entity", "entity": "Part", "attributes": [{"name": "size", "type": "string"}]},
            ],
            "REMOVAL_HIDES_RECORDS",
            [],
        ),
    ],
)
def test_a_name_that_is_removed_and_added_again_in_one_draft_starts_empty(api, operations, code, left):
    text = "entities: [{name: Part, attributes: [{name: size, type: string}]}]"
    draft = {"baseline_version_id": publish_yaml(text).version_id, "candidate_yaml": text}
    api("POST", "data/Part/", {"size": "large"}, 201)
    for operation in operations:
        draft = api.json("POST", "model/operations/", {**draft, "operations": [operation]})

    assert [each["code"] for each in api.json("POST", "model/publish/", draft, 409)["findings"]] == [code]
    api("POST", "model/publish/", {**draft, "confirm": True}, 201)
    assert values("Part", "size") == left


def test_a_publisher_can_learn_whether_a_stale_snapshot_is_their_own_publish(api, api_for, make_user):
    def outcome(client, snapshot):
        return tuple(client.json("POST", "model/publish/outcome/", snapshot).values())

    mine, other = {"candidate_yaml": "entities: [{name: Part}]"}, api_for(make_user("other", manager=True))
    assert outcome(api, mine) == (None, False)
    version_id = api.json("POST", "model/publish/", mine, 201)["version_id"]

    assert (outcome(api, mine), outcome(other, mine)) == ((version_id, False), (None, True))
    for edited_since in ("entities: [{name: Part, label: Spare}]", "entities: ["):
        assert outcome(api, {"candidate_yaml": edited_since}) == (None, False)
    publish_yaml("entities: []")
    assert outcome(api, mine) == (version_id, True)
