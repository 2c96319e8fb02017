import pytest
from pydantic import TypeAdapter

from dynmodel.schema import Document, Operation, apply_operations, read_yaml, write_yaml
from dynmodel.schema.uids import assign_uids
from dynmodel.schema.yaml_comments import has_comments, rewrite_yaml
from tests.support.model import add, remove, rename

TEXT = """\
# The head
format: 1
entities:  # All of them
# Above an order
- name: Order  # Beside an order
  uid: o
  attributes:
  # Above net
  - {name: net, type: decimal, uid: n}  # In euros
  - {name: note, type: string, label: 'No # comment', uid: t}
  # - {name: old, type: text}
- name: Part
  uid: p
  attributes:
  - {name: size, type: integer, uid: s}
  unique:
  - {attributes: [size]}  # One of each
  rules:
  - {name: big, check: size > 1}  # Asked for by Sales
# The foot
"""


def edit(text, *operations):
    before = assign_uids(read_yaml(text).document, Document())
    after = assign_uids(apply_operations(before, TypeAdapter(list[Operation]).validate_python(operations)), Document())
    result = rewrite_yaml(text, before, after)
    assert read_yaml(result).document == after
    return result


def test_an_edit_leaves_each_comment_where_it_was():
    assert edit(TEXT) == TEXT
    assert edit(TEXT, rename("Part", "size", "width")) == TEXT.replace("size", "width")


def test_comments_move_with_their_element():
    moved = edit(TEXT, {"action": "reorder", "parts": "entities", "names": ["Part"]}, add("Order", "due", "date"))
    assert "by Sales\n# Above an order\n- name: Order  # Beside an order\n" in moved
    assert "uid: t}\n  # - {name: old, type: text}\n  - {name: due" in moved


def test_the_comments_of_a_removed_element_go_to_the_end_under_its_name():
    result = edit(TEXT, remove("Order", "net"))
    assert result.endswith("# The foot\n# Was at Order.net:\n# Above net\n# In euros\n")
    assert edit(result) == result


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_every_way_to_write_a_comment_is_kept_and_no_text_is_taken_for_one(line_break):
    text = """\ufeff--- #1
enumerations: [{name: State, values: [new, #2
    done]}] #3
entities:
  -   #4
    name: Order
    label: {de: "Größe 😀 #a", en: b#c} #5
    description: | #6
      # d
      e
    #7
    display: "net
      #f"
    attributes:
      - &net
        name: net #8
        required: false #9
        type: json
        default:
          a: [1] #10
    unique: [[net, #11
       id]]
    views:
      list:
        columns:
          - net #12
...
#13""".replace("\n", line_break)
    result = edit(text)
    assert sorted(int(each.split()[0]) for each in result.split("#")[1:] if each[0].isdigit()) == list(range(1, 14))
    assert result.count("#") == text.count("#")
    assert not has_comments(write_yaml(read_yaml(text).document))


def test_a_text_of_nothing_but_comments_keeps_them():
    assert edit("# To do\n", {"action": "create_entity", "entity": "A"}).startswith("# To do\nformat: 1\n")
