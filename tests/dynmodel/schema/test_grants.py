import pytest

from dynmodel.api.openapi.entities import EntityDescription
from dynmodel.records.access import Access, unrestricted
from dynmodel.schema import Document, ModelInvalidError, diff, read_yaml, write_yaml
from dynmodel.schema.merging import merge
from dynmodel.storage.state import current_state
from tests.support.model import publish_yaml

ORDERS = """
entities:
- name: Order
  attributes:
  - {name: total, type: integer}
  - {name: saved, type: datetime, required: true, on_save: now()}
  permissions: {view: [%s], add: [Audit]}
"""


def read(grants):
    return read_yaml(ORDERS % grants).with_uids(Document()).document


def over(amount):
    return f"{{group: Sales, where: total > {amount}}}"


@pytest.mark.parametrize(
    ("grant", "words"),
    [
        ("{group: Sales, were: total > 1}", "Unknown key 'were' in Order. Did you mean 'where'?"),
        ("{where: total > 1}", "The key 'group' is missing"),
        ("{group: Sales, where: [a]}", "'where' is not valid in Order. Expected text."),
        ("{group: [Sales]}", "'group' is not valid in Order. Expected text."),
        ("[Sales]", "Expected a group's name, or a grant"),
    ],
)
def test_a_malformed_grant_is_refused_at_its_line(grant, words):
    with pytest.raises(ModelInvalidError) as refusal:
        read(grant)
    assert [each.line for each in refusal.value.findings if words in each.message] == [7]


def test_an_attribute_takes_no_grant():
    with pytest.raises(ModelInvalidError, match="Only an entity's permissions take a `where`"):
        read_yaml(ORDERS.replace("integer", "integer, permissions: {view: [%s]}") % (over(1), "Audit"))


def test_a_grant_is_written_on_its_own_line_and_told_in_words():
    document = read(f"Audit, {over(1)}")
    text = write_yaml(document)
    assert f"    view:\n    - Audit\n    - {over(1)}\n    add: [Audit]\n" in text
    assert read_yaml(text).document == document
    assert [each.message for each in diff(read("{group: Sales}"), document)] == [
        "Change entity Order: permission to view from Sales to Audit, Sales (where total > 1)"
    ]


@pytest.mark.parametrize(
    ("mine", "theirs", "expected", "is_told"),
    [
        (over(2), f"{over(1)}, Audit", f"Audit, {over(2)}", False),
        (over(2), over(3), over(2), True),
        (over(2), "Sales", over(2), True),
        ("", over(3), "", True),
        (over(2), "Audit", f"Audit, {over(2)}", True),
    ],
)
def test_carrying_edits_over_never_adds_up_two_changes_to_one_grant(mine, theirs, expected, is_told):
    merged, conflicts = merge(read(over(1)), read(mine), read(theirs))
    assert (merged, bool(conflicts)) == (read(expected), is_told)


def test_what_is_set_on_save_is_read_only_in_the_api_description(database):
    publish_yaml(ORDERS % "Audit")
    schemas = EntityDescription(current_state().classes["Order"], Access(unrestricted(), current_state())).components()
    assert schemas["Order"]["properties"]["saved"]["readOnly"]
    assert [list(schemas[f"Order.{each}"]["properties"]) for each in ("input", "changes", "form")] == [["total"]] * 3
