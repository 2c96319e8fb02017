import pytest

from dynmodel.errors import TooLargeError
from dynmodel.schema import Document, ModelInvalidError, read_yaml, validate, write_yaml
from tests.support.shop import SHOP


def read(text, baseline=None, used=()):
    return read_yaml(text).with_uids(baseline or Document(), used).document


def findings(text):
    try:
        source = read_yaml(text).with_uids(Document())
    except ModelInvalidError as error:
        return list(error.findings)
    return source.locate(validate(source.document))


def with_attribute(attribute):
    return f"entities:\n  - name: Order\n    attributes:\n      - {attribute}\n"


@pytest.mark.parametrize(
    ("text", "code", "line", "words"),
    [
        ("entities:\n  - name: A\n   attributes: []\n", "INVALID_YAML", 3, "Check the indentation"),
        ("entities:\n\t- name: A\n", "INVALID_YAML", 2, "Indent with spaces"),
        ("entities:\n  - {name: A\n  - {name: B}\n", "INVALID_YAML", 3, "starts on line 2"),
        ("entities:\n  - name: A\x07\n", "INVALID_YAML", 2, "control character"),
        ('entities:\n  - name: "A\\0"\n', "INVALID_YAML", 2, "U+0000"),
        ("entities: []\n---\nentities: []\n", "INVALID_YAML", 2, "second document"),
        ("entities: &all [*all]\n", "INVALID_YAML", 1, "No finished anchor"),
        ("```yaml\nentities: []\n```\n", "INVALID_YAML", 1, "backticks"),
        ("format:\xa01\nentities: []\n", "INVALID_YAML", 2, "Line 1 has a no-break space"),
        ("? [a]\n: b\n", "INVALID_YAML", 1, "plain text"),
        ("entities: []\nentities: []\n", "DUPLICATE_KEY", 2, "already on line 1"),
        ("just words", "INVALID_VALUE", 1, "Expected keys with values"),
        ("entities: Customer\n", "INVALID_VALUE", 1, "Expected a list"),
        ("format: 2\n", "UNKNOWN_FORMAT", 1, "format: 1"),
        ("entitys: []\n", "UNKNOWN_KEY", 1, "Did you mean 'entities'?"),
        ("entities:\n  - name: A\n    permissions: {veiw: [S]}\n", "UNKNOWN_KEY", 3, "Did you mean 'view'?"),
        ("entities:\n  - name: A\n    label: [x]\n", "INVALID_VALUE", 3, "map from language to text"),
        ("entities:\n  - name: A\n  - name: a\n", "DUPLICATE_NAME", 3, "differs only in case"),
        ("entities:\n  - {name: A, uid: x}\n  - {name: B, uid: x}\n", "DUPLICATE_UID", 3, "delete its uid"),
        ("entities:\n  - name: A\n    display: title\n", "INVALID_DISPLAY", 3, "not one of its attributes"),
        ("enumerations:\n  - name: Size\n", "EMPTY_ENUMERATION", 2, "at least one"),
        (with_attribute("{name: a, type: strng}"), "UNKNOWN_TYPE", 4, "Order.a has the unknown type 'strng'. Did you"),
        (with_attribute("{name: a, type: qqq}"), "UNKNOWN_TYPE", 4, "Choose from: string, text"),
        (with_attribute("{name: a, type: [x]}"), "UNKNOWN_TYPE", 4, "unknown type"),
        (with_attribute("{name: a}"), "MISSING_KEY", 4, "'type'"),
        (with_attribute("{name: a, type: date, requierd: true}"), "UNKNOWN_KEY", 4, "Did you mean 'required'?"),
        (with_attribute("{name: a, type: reference}"), "MISSING_KEY", 4, "needs `to`"),
        (with_attribute("{name: a, type: reference, to: Ordr}"), "UNKNOWN_ENTITY", 4, "Did you mean 'Order'?"),
        (with_attribute("{name: a, type: enum, enumeration: E}"), "UNKNOWN_ENUMERATION", 4, "Add it"),
        (with_attribute("{name: id, type: integer}"), "INVALID_NAME", 4, "source_id"),
        (with_attribute("{name: a__b, type: date}"), "INVALID_NAME", 4, "two underscores"),
        (with_attribute("{name: größe, type: date}"), "INVALID_NAME", 4, "`label`"),
        (with_attribute(f"{{name: {'a' * 200}, type: date}}"), "INVALID_NAME", 4, "100 characters"),
        (with_attribute("{name: a, type: date, length: 3}"), "INVALID_OPTION", 4, "takes no `length`"),
        (with_attribute("{name: a, type: decimal, digits: 1}"), "INVALID_OPTION", 4, "Raise `digits`"),
        (with_attribute("{name: a, type: integer, default: many}"), "INVALID_VALUE", 4, "whole number"),
        (with_attribute("{name: a, type: integer, default: 1, min: 2}"), "INVALID_VALUE", 4, "at least 2"),
        (with_attribute("{name: a, type: integer, min: 3, max: 2}"), "INVALID_VALUE", 4, "above its `max`"),
        (with_attribute("{name: a, type: reference, to: Order, reverse: a}"), "INVALID_NAME", 4, "already a name"),
        (
            with_attribute("{name: a, type: reference, to: Order, required: true, on_delete: set_null}"),
            "INVALID_OPTION",
            4,
            "Use protect or cascade",
        ),
    ],
)
def test_a_mistake_gets_a_finding_with_its_line_and_a_way_out(text, code, line, words):
    (finding,) = findings(text)
    assert (finding.code, finding.line, finding.severity) == (code, line, "error")
    assert words in finding.message


def test_text_that_looks_like_something_else_stays_text():
    text = """
enumerations: [{name: Answer, values: [no, yes, null, {name: bond, label: 007}]}]
entities:
  - name: On
    label: 1e3
    attributes:
      - {name: code, type: string, default: 007}
      - {name: answer, type: enum, enumeration: Answer, default: no}
      - {name: price, type: decimal, default: 0.10}
      - {name: data, type: json, default: {n: 1, s: "1", t: true, no: no, z: null, f: 1.5e+30, k: [{}]}}
"""
    document = read(text)
    (entity,) = document.entities
    assert [value.name for value in document.enumerations[0].values] == ["no", "yes", "null", "bond"]
    assert (entity.name, entity.label, document.enumerations[0].values[3].label) == ("On", "1e3", "007")
    assert [each.default for each in entity.attributes] == [
        "007",
        "no",
        "0.10",
        {"n": 1, "s": "1", "t": True, "no": "no", "z": None, "f": 1.5e30, "k": [{}]},
    ]
    assert read(write_yaml(document)) == document


@pytest.mark.parametrize(
    "label", ["~", "null", " padded ", "a: b", "x\ny", "#1", "日本語 🙂", "'\"", "\u2028", "*", "="]
)
def test_any_label_survives_being_written_and_read(label):
    document = read(SHOP)
    document = document.replace(
        entities=[each.replace(label=label, plural={"de": label}) for each in document.entities]
    )
    assert read(write_yaml(document)) == document


def test_export_is_canonical_with_a_line_for_each_attribute():
    text = write_yaml(read("\ufeff" + SHOP.replace("\n", "\r\n")))
    assert text == write_yaml(read(SHOP)) == write_yaml(read(text))
    assert "  - {name: email, type: email, unique: true, uid: " in text


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "entities:\n", "format: 1\n---\n"])
def test_an_empty_text_is_an_empty_model(text):
    assert read(text) == Document()


def test_derived_uids_are_the_same_on_every_installation_and_in_every_release():
    customer = read(SHOP).entities[0]
    assert (customer.uid, customer.attributes[0].uid) == ("b624142c1a", "d027545d2e")


def test_a_missing_uid_comes_from_the_baseline_by_name():
    baseline = read("entities: [{name: A, uid: first, attributes: [{name: x, type: date, uid: second}]}]")
    assert read("entities: [{name: A, attributes: [{name: x, type: text}]}]", baseline).uids() == {"first", "second"}


def test_a_name_that_a_rename_has_freed_gets_a_fresh_uid():
    baseline = read("entities: [{name: A}]")
    uid = baseline.entities[0].uid
    new, renamed = read(f"entities: [{{name: A}}, {{name: B, uid: '{uid}'}}]", baseline).entities
    assert renamed.uid == uid != new.uid


def test_a_uid_that_was_used_before_is_never_derived_again():
    retired = read("entities: [{name: A}]").uids()
    assert read("entities: [{name: A}]", used=retired).uids().isdisjoint(retired)


def test_aliases_share_attributes():
    text = "entities:\n  - {name: A, attributes: &common [{name: x, type: date}]}\n  - {name: B, attributes: *common}\n"
    assert findings(text) == []
    assert len(read(text).uids()) == 4


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100 + "]" * 100,
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200)),
        f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 100}]\n",
        "entities:\n" + "".join(f"  - name: E{n}\n" for n in range(2001)),
    ],
    ids=["nesting", "many aliases", "nested aliases", "long aliases", "entities"],
)
def test_a_document_past_a_limit_is_refused(text):
    assert [each.code for each in findings(text)] == ["LIMIT_EXCEEDED"]


def test_a_text_past_the_size_limit_is_not_read():
    with pytest.raises(TooLargeError, match="5,000,000"):
        read_yaml("#" * 5_000_001)
