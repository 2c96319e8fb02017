"""An entity's `fill` through renames by hand and through a merge."""

from dynmodel.schema import Document, diff, read_yaml, write_yaml
from dynmodel.schema.merging import merge

TEXT = """
entities:
  - {name: Tag, uid: tag, attributes: [{name: name, uid: name, type: string}]}
  - {name: Post, uid: post, attributes: [{name: tags, uid: tags, type: many, to: Tag}]}
  - name: Use
    uid: use
    attributes: [{name: word, uid: word, type: string}, {name: note, uid: note, type: string}]
    fill: {from: Post.tags, with: {word: tags.name}}
"""
BASE = read_yaml(TEXT).with_uids(Document()).document


def edited(*replacements):
    text = TEXT
    for old, new in replacements:
        text = text.replace(old, new)
    return read_yaml(text).with_uids(BASE).document


def test_it_follows_renames_by_hand_and_is_written_as_it_is_read():
    names = {"Post": "Article", "tags": "labels", "name": "title", "word": "text"}
    document = edited(*((f"name: {old}, uid", f"name: {new}, uid") for old, new in names.items()))
    assert document.entities[2].fill.as_json() == {"from": "Article.labels", "with": {"text": "labels.title"}}
    assert {change.kind for change in diff(BASE, document)} == {"renamed"}
    assert read_yaml(write_yaml(document)).document == document


def test_a_merge_joins_edits_of_one_source_and_never_mixes_two():
    mine = edited(("tags.name}", "tags.name, note: tags.name}"))
    merged, conflicts = merge(BASE, mine, edited(("Post.tags,", "Post.tags, where: id > 1,")))
    assert (merged.entities[2].fill, conflicts) == (mine.entities[2].fill.model_copy(update={"where": "id > 1"}), [])
    merged, conflicts = merge(BASE, mine, edited(("Post.tags, with: {word: tags.name}", "Tag, with: {word: name}")))
    assert (merged.entities[2].fill, len(conflicts)) == (mine.entities[2].fill, 1)
