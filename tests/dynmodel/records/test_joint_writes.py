"""An import writes many rows at once where it can. Its results must be those of writing them one by one."""

import csv
import random
from collections import Counter

import pytest
from django.db.models.signals import post_save

from dynmodel.records import Records, batches, read_changes
from dynmodel.records.joint_writes import JointWriter
from dynmodel.records.transactions import write_transaction
from dynmodel.signals import record_changed
from dynmodel.transfer.importing_into import import_into
from dynmodel.transfer.options import Options
from dynmodel.transfer.sources import SourceFile
from tests.support.model import publish_yaml, records, values

MODEL = """
enumerations: [{name: Stage, values: [open, sent, paid]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string, unique: true}]
    permissions: {view: [Clerks]}
  - name: Folder
    attributes: [{name: name, type: string, unique: true}, {name: closed, type: boolean}, {name: rate, type: integer}]
    locked: closed
    permissions: {view: [Clerks]}
  - name: Bill
    attributes:
      - {name: code, type: string, unique: true, required: true}
      - {name: seat, type: integer, unique: true}
      - {name: stage, type: enum, enumeration: Stage, default: open, required: true}
      - {name: amount, type: decimal, min: 0}
      - {name: folder, type: reference, to: Folder, inline: true, on_delete: cascade}
      - {name: tags, type: many, to: Tag}
      - {name: note, type: text}
      - {name: weight, type: float}
      - {name: due, type: date}
      - {name: seen, type: datetime}
      - {name: slot, type: time}
      - {name: token, type: uuid}
      - {name: extra, type: json}
      - {name: urgent, type: boolean}
      - {name: scan, type: file}
      - {name: number, type: string, default_formula: "concat('B-', pad(next_number(), 3))"}
      - {name: rate, type: integer, default_formula: "folder.rate"}
      - {name: owner, type: reference, to: auth.User, default_formula: "user()"}
      - {name: saves, type: integer, on_save: "coalesce(old(saves), 0) + 1"}
    locked: "stage = 'paid'"
    rules:
      - {name: capped, check: "amount < 990"}
      - {name: gentle, check: "amount >= old(amount) - 800"}
    permissions:
      view: [Clerks]
      add: [{group: Clerks, where: "coalesce(weight, 0) < 98"}]
      change: [{group: Clerks, where: "coalesce(weight, 0) < 96"}, {group: Clerks, where: "urgent"}]
  - name: Line
    attributes:
      - {name: code, type: string, unique: true}
      - {name: folder, type: reference, to: Folder}
      - {name: position, type: integer, default_formula: "coalesce(max(folder.lines.position), 0) + 1"}
  - name: Visit
    attributes: [{name: code, type: string, unique: true}, {name: size, type: integer}]
    automations: [{name: tag, trigger: create, do: [{create: Tag, with: {name: code}}]}]
    rules: [{name: small, check: "size < 10"}]
"""


@pytest.fixture
def clerk(make_user):
    publish_yaml(MODEL)
    for name in "abc":
        records("Tag").create(name=name)
    for name, closed, rate in (("x", False, 1), ("y", False, 2), ("z", True, 3)):
        records("Folder").create(name=name, closed=closed, rate=rate)
    return make_user("clerk", groups=["Clerks"])


@pytest.fixture
def load(tmp_path):
    def load(user, entity, rows, **options):
        with (path := tmp_path / "rows.csv").open("w", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return import_into(user, entity, SourceFile("rows.csv", path), Options(), skip_bad_rows=True, **options)

    return load


@pytest.fixture
def written_jointly(monkeypatch):
    counts, write = Counter(), JointWriter.write

    def counting(self, rows):
        keys = write(self, rows)
        counts.update("added" if row.is_new else "updated" for row in rows if keys)
        return keys

    monkeypatch.setattr(JointWriter, "write", counting)
    return counts


def bills(chance, codes, *, numbered=False):
    def rarely(rare, *usual):
        return rare if chance.random() < 0.04 else chance.choice(usual)

    return [
        {
            "code": f"c{code}",
            "seat": chance.choice(["", chance.randrange(150)]),
            "stage": rarely(chance.choice(["paid", ""]), "open", "sent"),
            "amount": rarely(-1, "", f"{chance.randrange(100_000) / 100:.2f}"),
            "folder": rarely("z", "x", "y", ""),
            "tags": ", ".join(chance.sample("abc", chance.randrange(3))),
            "note": chance.choice(["", 'a "b" {c}, \\ NULL', "é\n小"]),
            "weight": chance.choice(["", chance.randrange(10_000) / 100]),
            "due": chance.choice(["", "2031-01-30", "1999-12-31"]),
            "seen": chance.choice(["", "2031-01-30T10:00:00.25+02:00", "2031-06-01 00:00"]),
            "slot": chance.choice(["", "09:30", "23:59:59"]),
            "token": chance.choice(["", f"00000000-0000-4000-8000-00000000000{chance.randrange(9)}"]),
            "extra": chance.choice(["", '{"a": [1, 2.5]}', "[true]", "[1]", "word"]),
            "urgent": chance.choice(["true", "false"]),
        }
        | ({"number": rarely(f"B-{chance.randrange(99):03}", "")} if numbered else {})
        for code in codes
    ]


def with_one_refusal():
    """Files of a sound row and one that a single check refuses: a rule, with `old()` too, `locked`, and a grant."""
    start = [
        {"code": code, "amount": 900, "stage": stage} for code, stage in (("p", "open"), ("q", "open"), ("r", "paid"))
    ]
    faults = [("s", "amount", 995), ("q", "amount", 995), ("q", "amount", 1), ("r", "amount", 901), ("q", "weight", 97)]
    sound = {"amount": 800, "weight": 1}
    pairs = (
        [{"code": "p", name: sound[name] + at}, {"code": code, name: value}]
        for at, (code, name, value) in enumerate(faults)
    )
    return [start, *pairs]


def outcome_of(user, load, files):
    """All that the imports leave, with codes for ids, since PostgreSQL does not take back an id that it has given."""
    with write_transaction(user, "import", dry_run=True):
        answers = [load(user, "Bill", rows, key="code")[0].model_dump(exclude={"updates"}) for rows in files]
        stored = Records("Bill").query(size=200).results
        codes = {each.pop("id"): each["code"] for each in stored}
        history = {
            code: [
                (it["action"], it["actor"], it["before"], it["after"]) for it in Records("Bill").history(key).results
            ]
            for key, code in codes.items()
        }
    return answers, stored, history


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1])
def test_rows_written_jointly_end_as_rows_written_singly(clerk, load, written_jointly, monkeypatch, seed):
    chance = random.Random(seed)
    files = [bills(chance, range(40)), bills(chance, chance.sample(range(60), 50))]
    files += [bills(chance, range(55, 65), numbered=True), *with_one_refusal()]
    jointly = outcome_of(clerk, load, files)
    assert min(written_jointly["added"], written_jointly["updated"], jointly[0][1]["skipped"]) >= 5
    assert [(each["updated"], each["skipped"]) for each in jointly[0][4:]] == [(1, 1)] * 5
    monkeypatch.setattr(batches, "may_write_jointly", lambda *arguments: False)
    assert outcome_of(clerk, load, files) == jointly


@pytest.mark.slow
def test_joint_writes_are_announced_and_can_be_undone(clerk, load, written_jointly):
    heard = []

    def hear(change, **rest):
        heard.append((change["action"], change["after"]["seat"]))

    load(clerk, "Bill", [{"code": "a", "seat": 1}, {"code": "b", "seat": 2}])
    record_changed.connect(hear)
    # The second row takes the value that the first gives up.
    rows = [{"code": "b", "seat": 3}, {"code": "a", "seat": 2}, {"code": "c", "seat": 4}]
    change_set = load(clerk, "Bill", rows, key="code")[1]
    record_changed.disconnect(hear)
    assert (written_jointly, sorted(heard)) == (
        {"added": 3, "updated": 2},
        [("create", 4), ("update", 2), ("update", 3)],
    )
    Records("Bill").undo(change_set)
    assert values("Bill", "seat") == [1, 2]


def test_rows_go_one_by_one_where_each_depends_on_the_last_or_is_awaited(clerk, root, load, written_jointly):
    load(root, "Line", [{"code": code, "folder": folder} for code, folder in zip("abcd", "xxyx", strict=True)])
    assert values("Line", "position") == [1, 2, 1, 3]
    visits = [{"code": "big", "size": 10}, {"code": "d", "size": 1}, {"code": "e", "size": 2}]
    load(root, "Visit", visits, fire_automations=True)
    assert values("Tag", "name") == list("abcde")
    assert [each["after"]["code"] for each in read_changes(entity="Visit").results] == ["d", "e"]
    saved = []

    def receive(instance, **rest):
        saved.append(instance.name)

    post_save.connect(receive, sender=records("Tag").model)
    load(root, "Tag", [{"name": "f"}, {"name": "g"}])
    assert (saved, written_jointly) == (["f", "g"], {})
