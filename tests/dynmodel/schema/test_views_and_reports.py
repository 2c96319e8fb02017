"""Units, images, totals, saved views, boards, calendars and reports, as parts of the document."""

import pytest

from dynmodel.schema import Document, OperationError, apply_operations, diff, read_yaml, validate, write_yaml
from dynmodel.schema.groups import groups_named
from dynmodel.schema.merging import merge
from dynmodel.schema.yaml_comments import rewrite_yaml
from tests.support.model import OPERATIONS, remove, rename, update

TEXT = """\
format: 1
enumerations:
- name: State
  uid: S
  values:
  - {name: out, uid: S1}
  - {name: paid, uid: S2}
entities:
- name: Customer
  uid: C
  attributes:
  - {name: city, type: string, uid: city}
- name: Booking
  uid: B
  attributes:
  - {name: customer, type: reference, to: Customer, uid: customer}
  - {name: status, type: enum, enumeration: State, uid: status}
  - {name: starts, type: date, uid: starts}
  - {name: ends, type: date, uid: ends}
  - {name: total, type: decimal, unit: EUR, uid: total}
  - {name: photo, type: file, accept: image, uid: photo}
  views:
    list:
      columns: [customer, total]
      totals: [total]
      saved:
      - {label: Late, where: "ends < today() and status = 'out'", ordering: [-ends], group_by: customer}
      - {label: {de: Meine, en: Mine}, where: "in_group('Desk')", columns: [starts]}
    board: {by: status}
    calendar: {starts: starts, ends: ends}
reports:
- {name: revenue, of: Booking, where: "status != 'out'", by: [customer.city], values: [sum(total)], chart: bar}
- {name: open, of: Booking, values: ["count(id where status = 'out' or in_group('Audit'))"], chart: number}
"""
BASE = read_yaml(TEXT).document


def text_with(*edits):
    text = TEXT
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def by_hand(*edits):
    return read_yaml(text_with(*edits)).with_uids(BASE).document


def applied(*operations):
    return apply_operations(BASE, OPERATIONS.validate_python(operations))


def told(document):
    return [change.message for change in diff(BASE, document)]


def test_the_canonical_text_has_a_line_for_each_saved_view_and_report():
    assert (write_yaml(BASE), validate(BASE), diff(BASE, BASE)) == (TEXT, [], [])
    assert groups_named(BASE.entities, BASE.reports) == {"Desk", "Audit"}
    assert {"de": "Meine", "en": "Mine"} in list(BASE.labels())


def test_a_document_without_these_keys_shows_none_of_them():
    text = "format: 1\nentities:\n- name: A\n  views:\n    list: {columns: [id]}\n"
    document = read_yaml(text).document
    assert write_yaml(document) == text
    assert document.as_json() == {"entities": [{"name": "A", "views": {"list": {"columns": ["id"]}}}]}


def test_a_report_counts_unless_it_says_otherwise():
    plain, grouped = Document(reports=[{"name": "a", "of": "A"}, {"name": "b", "of": "A", "by": ["x"]}]).reports
    assert (plain.values, plain.chart, grouped.chart) == (("count()",), "number", "table")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("type: string, uid", "type: string, unit: km, uid", "is of type string, which takes no `unit`"),
        ("unit: EUR", "unit: " + "x" * 21, "1 to 20 characters"),
        ("unit: EUR", "accept: image", "takes no `accept`"),
        ("totals: [total]", "totals: [starts]", "cannot be used there, as it is of type date"),
        ("{by: status}", "{by: total}", "`views.board.by` of Booking names 'total', which cannot"),
        ("{starts: starts,", "{starts: status,", "`views.calendar.starts` of Booking names 'status'"),
        ("ends: ends}", "ends: starts}", "Leave `ends` out"),
        ("[-ends]", "[-end]", "Did you mean 'ends'?"),
        ("group_by: customer", "group_by: photo", "as it is of type file"),
        ("columns: [starts]", "columns: [gone]", "not one of its attributes"),
        ("{de: Meine, en: Mine}", "LATE", "two saved views labelled 'LATE'"),
        ("label: Late", 'label: " "', "empty `label`"),
        ("ends < today()", "ends < old(ends)", "saved view 'Late' of Booking is not valid. `old` has no meaning"),
        ("status != 'out'", "replace(customer.city, 'a', customer.city) = 'b'", "must be a text in quotes"),
        ("name: open", "name: Revenue", "'Revenue' is used twice"),
        ("name: open", "name: Open now", "Other text belongs in its `label`"),
        ("open, of: Booking", "open, of: Bookings", "Did you mean 'Booking'?"),
        ("open, of: Booking", "open, of: auth.User", "not an entity of the model"),
        ("status != 'out'", "status != 'lost'", "'lost' is not a value of State"),
        ("[customer.city]", "[photo]", "cannot be grouped"),
        ("[sum(total)]", "[total]", "such as sum(total)"),
        ("[sum(total)]", "[]", "needs 1 to 20 `values`"),
        ("[sum(total)]", "[max(starts)]", "draws numbers"),
        ("chart: bar", "chart: number", "has no groups"),
        ("chart: number", "chart: line", "needs groups"),
        ("'Audit'", f"'{'x' * 151}'", "more than 150 characters"),
    ],
)
def test_a_mistake_is_told_once_at_its_line(old, new, words):
    source = read_yaml(text_with((old, new)))
    (finding,) = source.locate(validate(source.document))
    assert words in finding.message
    assert finding.line == TEXT[: TEXT.index(old)].count("\n") + 1


def test_there_is_a_limit_to_reports_and_saved_views():
    reports = [BASE.reports[1].replace(name=f"r{number}") for number in range(101)]
    views = [{"action": "set_saved_view", "entity": "Booking", "view": {"label": str(each)}} for each in range(49)]
    for document in (BASE.replace(reports=reports), applied(*views)):
        assert [each.code for each in validate(document)] == ["LIMIT_EXCEEDED"]


def test_renames_reach_every_use_and_are_told_once():
    names = {"total": "price", "status": "stage", "starts": "begins", "ends": "until", "customer": "client"}
    after = applied(
        *(rename("Booking", old, new) for old, new in names.items()),
        rename("Customer", "city", "town"),
        {"action": "rename_entity", "entity": "Booking", "new_name": "Rental"},
        {"action": "rename_enum_value", "enumeration": "State", "value": "out", "new_name": "away"},
    )
    assert (validate(after), {change.kind for change in diff(BASE, after)}) == ([], {"renamed"})
    assert write_yaml(after).endswith("""\
      totals: [price]
      saved:
      - {label: Late, where: "until < today() and stage = 'away'", ordering: [-until], group_by: client}
      - {label: {de: Meine, en: Mine}, where: "in_group('Desk')", columns: [begins]}
    board: {by: stage}
    calendar: {starts: begins, ends: until}
reports:
- {name: revenue, of: Rental, where: "stage != 'away'", by: [client.town], values: [sum(price)], chart: bar}
- {name: open, of: Rental, values: ["count(id where stage = 'away' or in_group('Audit'))"], chart: number}
""")
    names |= {"city": "town", "Booking": "Rental", "out": "away"}
    assert by_hand(*((f"name: {old}", f"name: {new}") for old, new in names.items())) == after


def test_after_a_swap_by_hand_old_uses_keep_their_meaning_and_new_ones_their_words():
    after = by_hand(
        ("starts, type: date, uid: starts", "ends, type: date, uid: starts"),
        ("ends, type: date, uid: ends", "starts, type: date, uid: ends"),
        ("      saved:\n", "      saved:\n      - {label: New, ordering: [ends]}\n"),
        ("reports:\n", "reports:\n- {name: new, of: Booking, by: [ends]}\n"),
    )
    views = after.entities[1].views
    assert [each.ordering for each in views.list.saved] == [("ends",), ("-starts",), None]
    assert (views.calendar.as_json(), after.reports[0].by) == ({"starts": "ends", "ends": "starts"}, ("ends",))


def test_a_filter_on_one_linked_record_can_be_saved_and_follows_renames():
    view = {"action": "set_saved_view", "entity": "Booking", "view": {"label": "Late", "where": "customer = 7"}}
    after = applied(view, rename("Booking", "customer", "client"))
    assert (validate(after), after.entities[1].views.list.saved[0].where) == ([], "client = 7")


def test_a_merged_value_is_followed_and_a_removed_one_is_an_error():
    removal = {"action": "remove_enum_value", "enumeration": "State", "value": "out"}
    assert "'out'" not in write_yaml(applied({**removal, "merge_into": "paid"}))
    assert [each.code for each in validate(applied(removal))] == ["INVALID_FORMULA"] * 3


def test_a_removed_attribute_leaves_the_views_and_formulas_that_need_it_are_errors():
    assert applied(remove("Booking", "ends")).entities[1].views.calendar.as_json() == {"starts": "starts"}
    after = applied(*(remove("Booking", name) for name in ("status", "starts", "ends", "customer", "total")))
    views = after.entities[1].views
    assert (views.board, views.calendar, views.list.totals) == (None, None, ())
    assert [list(each.as_json()) for each in views.list.saved] == [["label", "where"]] * 2
    assert {each.uid for each in validate(after)} == {"B", "report:revenue", "report:open"}


def test_reports_go_with_their_entity_and_options_with_their_type():
    after = applied({"action": "remove_entity", "entity": "Booking"})
    assert told(after) == ["Remove entity Booking", "Remove report revenue", "Remove report open"]
    units = [applied(update("Booking", "total", type=to)).entities[1].attributes[4].unit for to in ("float", "text")]
    assert units == ["EUR", None]


def test_set_views_keeps_what_it_does_not_name():
    after = applied({"action": "set_views", "entity": "Booking", "views": {"board": {"by": "customer"}}})
    assert told(after) == [
        "Change entity Booking: board grouping from status to customer; list columns from customer, total to none"
    ]


def test_a_saved_view_is_found_by_any_of_its_labels_and_keeps_its_place():
    relabel = {"action": "set_saved_view", "entity": "Booking", "view": {"label": "Overdue"}, "replaces": "late"}
    assert [each.label_in() for each in applied(relabel).entities[1].views.list.saved] == ["Overdue", "Mine"]
    removal = {"action": "remove_saved_view", "entity": "Booking", "label": "Meine"}
    assert [each.label for each in applied(removal).entities[1].views.list.saved] == ["Late"]
    with pytest.raises(OperationError, match=r"no saved view 'Lat'\. Did you mean 'Late'"):
        applied({**removal, "label": "Lat"})
    with pytest.raises(OperationError, match="already a report named 'OPEN'"):
        applied({"action": "rename_report", "report": "revenue", "new_name": "OPEN"})


def swapped_lines(first):
    lines = TEXT.splitlines(keepends=True)
    at = next(at for at, line in enumerate(lines) if first in line)
    return lines[at] + lines[at + 1], lines[at + 1] + lines[at]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("unit: EUR", "unit: USD"), "Change attribute Booking.total: unit from EUR to USD"),
        ((", ends: ends}", "}"), "Change entity Booking: calendar end from ends to none"),
        (("de: Meine", "de: Eigene"), "labelled Eigene (de), Mine (en)"),
        (("[-ends]", "[ends]"), "saved view 'Late' from records where ends < today() and status = 'out', sorted by -e"),
        (swapped_lines("label: Late"), "Change entity Booking: the order of its saved views"),
        (("chart: bar", "chart: line"), "Change report revenue: chart from bar to line"),
        (("name: revenue", "name: income"), "Rename report revenue to income"),
        (swapped_lines("name: revenue"), "Change the order, starting at report open"),
    ],
)
def test_each_change_is_told_in_words(edit, words):
    (message,) = told(by_hand(edit))
    assert words in message


def test_two_people_add_and_change_views_and_reports_side_by_side():
    mine = [
        ("      saved:\n", "      saved:\n      - {label: Big, where: total > 9}\n"),
        ("chart: bar", "chart: line"),
        ("reports:\n", "reports:\n- {name: mean, of: Booking, values: [avg(total)]}\n"),
    ]
    theirs = [
        ("{name: total,", "{name: price,"),
        ("group_by: customer", "group_by: status"),
        ("[customer.city]", "[status]"),
        ("chart: number}\n", "chart: number}\n- {name: all, of: Customer}\n"),
    ]
    assert merge(BASE, by_hand(*mine), by_hand(*theirs)) == (by_hand(*mine, *theirs), [])


@pytest.mark.parametrize(
    ("old", "mine", "theirs", "words"),
    [
        ("[sum(total)]", "[avg(total)]", "[min(total)]", "report revenue: they set values to min(total)."),
        ("[-ends]", "[ends]", "[starts]", "Booking, saved view 'Late': they set ordering to starts."),
        ("    calendar: {starts: starts, ends: ends}\n", "", "    calendar: {starts: ends}\n", "they set calendar"),
    ],
)
def test_where_both_changed_one_thing_mine_stands_and_that_is_told(old, mine, theirs, words):
    merged, (conflict,) = merge(BASE, by_hand((old, mine)), by_hand((old, theirs)))
    assert merged == by_hand((old, mine))
    assert words in conflict


def test_comments_stay_with_their_saved_view_and_report():
    notes = {"- {label: {de": "      # For the desk\n      ", "- {name: revenue": "# Old\n", "- {name: open": "# New\n"}
    text = text_with(*((" " * 6 * ("label" in line) + line, note + line) for line, note in notes.items()))
    after = applied(
        {"action": "remove_saved_view", "entity": "Booking", "label": "Late"},
        {"action": "remove_report", "report": "revenue"},
        rename("Booking", "starts", "begins"),
        rename("Booking", "status", "stage"),
    )
    written = rewrite_yaml(text, BASE, after)
    kept = ("# For the desk\n      - {label: {de", "# New\n- {name: open", "# Was at revenue:\n# Old")
    assert [each for each in kept if each not in written] == []
