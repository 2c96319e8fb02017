"""Random formulas on extreme values: none may fail, and each must mean the same in a `where`, a `by` and a `value`."""

import os
import random

import pytest

from dynmodel.errors import InvalidArgumentError
from dynmodel.records import Records
from dynmodel.schema.formulas.functions import SIGNATURES
from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.support.model import publish_yaml

LEAVES = {
    "number": ["integer", "decimal", "float", "id", "cause.twice", "count(many)", "0", "2", "-1.5", "9" * 40],
    "text": ["string", "text", "reference.name", "cause.email", "text(enum)", "''", "'12'", "'%s {0}'", "'First'"],
    "date": ["date", "cause.date", "today()", "'2031-01-31'", "'0001-01-01'"],
    "datetime": ["datetime", "cause.datetime", "'2031-01-31T10:00:00Z'", "'9999-12-31T23:00:00Z'"],
    "time": ["time", "'10:00'"],
    "boolean": ["boolean", "json is null", "enum = 'high'", "cause = 1", "reference in (1, null)", "null", "true"],
}


def formula(chance, kind, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(LEAVES[kind])
    forms = [
        (name, kinds) for name, each in SIGNATURES.items() for kinds, result, _ in each if result == kind and kinds
    ]
    forms += [("if", ("boolean", kind, kind)), ("coalesce", (kind, kind))]
    if kind == "boolean":
        forms += [(sign, (each, each)) for sign in ("=", "!=", "<", ">=") for each in ("number", "text", "date")]
    name, kinds = chance.choice(forms)
    parts = [f"({formula(chance, each, depth - 1)})" for each in kinds]
    is_function = name.isidentifier() and name not in ("and", "or")
    return f"{name}({', '.join(parts)})" if is_function else f" {name} ".join(parts)


@pytest.mark.production
def test_a_formula_selects_groups_and_counts_alike_and_never_fails(database):
    publish_yaml(EVERY_TYPE)
    Records("Page").create({"name": "First"})
    plain = {"string": "12", "integer": 2, "decimal": "-1.5", "float": 1e300, "date": "2031-01-31", "boolean": True}
    records = Records("Error")
    records.create([RECORD, plain | {"cause": 1, "datetime": "0001-01-01T00:00:00Z"}, {"cause": 2}, {}])
    chance, count, refused = random.Random(0), int(os.environ.get("RANDOM_QUERIES", 150)), 0
    for _ in range(count):
        where = formula(chance, "boolean", chance.randint(1, 3))
        other = formula(chance, chance.choice(["number", "text", "date", "datetime"]), chance.randint(1, 3))
        try:
            selected = [each["id"] for each in records.query(where=where, fields="id").results]
            groups = records.summarise(["id", where, other], [f"count(where {where})", f"max({other})"]).results
        except InvalidArgumentError:
            refused += 1
            continue
        assert [each["by"][0] for each in groups if each["by"][1]] == selected, where
        assert [each["by"][0] for each in groups if each["values"][0]] == selected, where
        assert [each["by"][2] for each in groups] == [each["values"][1] for each in groups], other
    assert refused < count / 4
