"""What was read or written before changes nothing in what is read or written next."""

from random import Random

import pytest

from dynmodel.schema import Finding, ModelInvalidError, write_yaml, yaml_reuse, yaml_writer
from dynmodel.schema.yaml_reader import read_yaml

TEXT = "format: 1\nentities:\n" + "".join(
    f"- name: E{at}\n  uid: e{at}\n  attributes:\n  - {{name: a, type: json, uid: a{at}, default: 1}}\n"
    for at in range(4)
)
LINES = (
    *("\n", "# note\n", "  # note\n", "  label: Other\n", "  description: |+\n", '  description: "open\n', 'shut"\n'),
    *("enumerations:\n", "reports:\n", "entities:\n", "---\n", "-\n", "- *one\n", "- &one {name: X}\n", "- name: Y\n"),
    *("  - {name: b, type: json, default: [\n", "]}\n", "  label: a\u2028   b\n", "\r", "\t"),
)


def outcome(text):
    try:
        source = read_yaml(text)
    except ModelInvalidError as error:
        return error.findings
    asked = [Finding(id="x", code="X", message="", uid=uid, key=("name",)) for uid in sorted(source.document.uids())]
    return source.document, [source.locate([each])[0].line for each in asked]


def test_an_unchanged_entity_is_not_read_again():
    first, second = read_yaml(TEXT).document, read_yaml(TEXT.replace("E1", "Other")).document
    assert [one is other for one, other in zip(first.entities, second.entities, strict=True)][:3] == [True, False, True]


def test_an_edited_text_is_read_as_if_it_were_the_first(monkeypatch):
    random = Random(1)
    for _ in range(300):
        lines = TEXT.splitlines(keepends=True)
        read_yaml(TEXT)
        for _ in range(3):
            at = random.randrange(len(lines) + 1)
            lines[at : at + random.choice((0, 0, 0, 1, 4))] = [random.choice(LINES)]
            known, found = yaml_reuse._last_read, outcome("".join(lines))
            learnt = yaml_reuse._last_read
            monkeypatch.setattr(yaml_reuse, "_last_read", {})
            assert found == outcome("".join(lines)), (lines, list(known))
            monkeypatch.setattr(yaml_reuse, "_last_read", learnt)


def test_entities_that_are_skipped_count_for_the_limit(monkeypatch):
    read_yaml(TEXT)
    monkeypatch.setattr("dynmodel.schema.yaml_tree.MAX_NODES", 30)
    with pytest.raises(ModelInvalidError, match="values at most"):
        read_yaml(TEXT)


def test_a_text_is_written_as_if_it_were_the_first(monkeypatch):
    documents = [read_yaml(TEXT.replace("default: 1", f"default: {each}")).document for each in ("1", "true", "1.0")]
    for document in documents:
        text = write_yaml(document)
        monkeypatch.setattr(yaml_writer, "_last_written", {})
        assert write_yaml(document) == text
