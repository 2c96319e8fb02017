import pytest

from dynmodel.schema import read_yaml
from tests.support.model import add, remove, rename, update

ORDER = """
entities:
- name: Order
  uid: o
  attributes:
  - {name: note, type: string, uid: mine}  # Why
"""
THEIRS = """\
  - {name: memo, type: text, uid: theirs}
  - {name: loud, type: text, formula: upper(memo), uid: loud}
  views: {list: {columns: [memo]}}
"""


def edit(api, snapshot, *operations, expect=200):
    return api.json("POST", "model/operations/", {**snapshot, "operations": operations}, expect)


@pytest.fixture
def clash(api):
    """I renamed `note` to `memo` while they added a `memo`, and I have carried my edit over."""
    first = api.json("POST", "model/publish/", {"candidate_yaml": ORDER}, 201)["version_id"]
    api("POST", "model/publish/", {"baseline_version_id": first, "candidate_yaml": ORDER + THEIRS}, 201)
    mine = edit(api, {"baseline_version_id": first, "candidate_yaml": ORDER}, rename("Order", "note", "memo"))
    rebased = api.json("POST", "model/rebase/", mine)
    assert ["a different Order.memo" in each for each in rebased["conflicts"]] == [True]
    assert "uid: mine}  # Why" in rebased["snapshot"]["candidate_yaml"]
    return rebased["snapshot"]


def test_a_uid_says_which_of_two_namesakes_is_meant(api, clash):
    def order(*operations):
        (entity,) = read_yaml(edit(api, clash, *operations)["candidate_yaml"]).document.entities
        return entity

    def told(entity):
        return {each.uid: each.formula or each.name for each in entity.attributes}, entity.views.list.columns

    used = {"loud": "upper(memo)"}
    assert told(order(remove("Order#o", "memo#mine"))) == ({"theirs": "memo", **used}, ("memo",))
    assert told(order(remove("Order#o", "memo#theirs"))) == ({"mine": "memo", **used}, ("memo",))
    assert told(order(rename("Order", "memo#mine", "a"))) == ({"mine": "a", "theirs": "memo", **used}, ("memo",))
    assert told(order(rename("Order", "memo#theirs", "a"))) == (
        {"mine": "memo", "theirs": "a", "loud": "upper(a)"},
        ("a",),
    )
    assert [each.label for each in order(update("Order", "memo#theirs", label="B")).attributes] == [None, "B", None]
    moved = order({"action": "reorder", "parts": "attributes", "owner": "Order#o", "names": ["memo#theirs"]})
    assert [each.uid for each in moved.attributes] == ["theirs", "mine", "loud"]
    refusal = edit(api, clash, remove("Order#o", "memo#removed"), expect=400)
    assert refusal["message"] == "'memo' is no longer an attribute of Order."


def test_a_copied_line_is_told_from_its_original_by_name_or_else_refused(api):
    copied = {"candidate_yaml": ORDER + "  - {name: other, type: date, uid: mine}"}
    assert "name: note" in edit(api, copied, remove("Order", "other#mine"))["candidate_yaml"]
    copied = {"candidate_yaml": ORDER + "  - {name: note, type: date, uid: mine}"}
    assert "More than one" in edit(api, copied, remove("Order", "note#mine"), expect=400)["message"]


def test_a_refusal_gives_its_reason_apart_from_its_step(api):
    reason = "There is already an attribute of Order named 'note'. Change it, or use another name."
    snapshot, twice = {"candidate_yaml": ORDER}, add("Order", "note", "text")
    assert edit(api, snapshot, twice, expect=400)["message"] == reason
    refusal = edit(api, snapshot, add("Order", "due", "date"), twice, expect=400)
    assert (refusal["message"][:6], refusal["fields"]) == ("Step 2", {"operations.1": [reason]})


@pytest.mark.parametrize(("language", "shown"), [("de", "de-CH"), ("fr", "en")])
def test_an_outline_says_which_language_of_a_label_the_admin_shows(api, language, shown):
    api.client.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    snapshot = {"candidate_yaml": "entities: [{name: A, menu: {section: {en: Bikes, de-CH: Velos}}}]  # Why"}
    outline = api.json("POST", "model/outline/", snapshot)
    assert (outline["label_languages"], outline["has_comments"]) == ({"de-CH en": shown}, True)
