"""Loaded by Schemathesis. Its own text is hardly ever a formula or a path, so it would only meet the parser."""

import gc
from random import Random

import schemathesis
from hypothesis import strategies

from dynmodel.schema.formulas.functions import SIGNATURES

# The collector would otherwise take a tenth of the time.
gc.freeze()
gc.set_threshold(100_000)

LITERALS = {
    "number": ["0", "-1", "2", "0.5", "9223372036854775807", "1" + "0" * 30, "0.0000000001"],
    "text": ["''", "'a'", "'%_\\'", "'é''s'", "'1e5'"],
    "boolean": ["true", "false", "in_group('Staff')", "user() is null"],
    "date": ["today()"],
    "datetime": ["now()"],
    "time": ["null"],
    "other": ["null", "user()"],
}
#: By entity and kind. Some are hidden from the limited user.
TERMS = {
    "Error": {
        "number": ["id", "integer", "decimal", "float", "twice", "reference.errors", "count(many)", "sum(many.size)"],
        "text": ["string", "text", "email", "url", "reference.name", "cause.cause.string", "max(many.name)"],
        "boolean": ["boolean", "enum = 'high'", "date > '0001-01-01'", "cause is null"],
        "date": ["date", "cause.date"],
        "datetime": ["datetime"],
        "time": ["time"],
        "other": ["uuid", "json", "file", "enum", "reference", "many", "cause"],
    },
    "Page": {
        "number": ["id", "size", "errors", "count(faults)", "avg(faults.float)", "sum(faults.integer where boolean)"],
        "text": ["name", "format", "min(faults.string)"],
        "date": ["max(faults.date)"],
        "datetime": ["max(faults.datetime)"],
        "time": ["min(faults.time)"],
        "other": ["faults"],
    },
}
PATHS = {
    "Error": ["reference", "many", "cause", "cause.reference", "cause.many", "many.errors", "cause.file", "id", "json"],
    "Page": ["name", "errors", "id", "faults"],
}
AGGREGATES = ["sum", "avg", "min", "max", "count", "count_distinct"]


def formula(random, entity, kind=None, depth=2):
    """Mostly of that kind, and now and then of a wrong one."""
    if kind is None or random.random() < 0.02:
        kind = random.choice(list(LITERALS))
    if depth == 0 or random.random() < 0.3:
        return random.choice([*TERMS[entity].get(kind, []) * 2, *LITERALS[kind]])
    any_kind = random.choice(list(LITERALS))
    forms = [("if({}, {}, {})", ("boolean", kind, kind)), ("coalesce({}, {})", (kind, kind))]
    if kind == "boolean":
        forms += [(f"({{}}) {sign} ({{}})", (any_kind, any_kind)) for sign in ("=", "!=", "<", ">=", "in")]
        forms += [("({}) is null", (any_kind,))]
    if kind == "text":
        forms += [("text({})", (any_kind,)), ("concat({}, {})", (kind, any_kind))]
    for name, signatures in SIGNATURES.items():
        is_infix = name in ("and", "or") or not name.isidentifier()
        forms += [
            (f"({{}}) {name} ({{}})" if is_infix else f"{name}({', '.join(['{}'] * len(takes))})", takes)
            for takes, gives, _ in signatures
            if gives == kind
        ]
    pattern, takes = random.choice(forms)
    return pattern.format(*(formula(random, entity, each, depth - 1) for each in takes))


def query(random, entity, verb):
    def some(make, most):
        return [make() for _ in range(random.randint(0, most))]

    def value():
        inner = formula(random, entity, random.choice(["number", "number", None]), 1)
        return random.choice(["{}({})", "{}({}) / count()", "round({}({}))"]).format(random.choice(AGGREGATES), inner)

    asked = {} if verb == "get" else {"where": some(lambda: formula(random, entity, "boolean", 3), 1)}
    if verb == "summary":
        asked |= {"by": some(lambda: formula(random, entity), 2), "value": some(value, 2)}
        asked |= {"ordering": some(lambda: random.choice(["0", "-0", "-by0"]), 1)}
    elif verb != "export":
        asked |= {"expand": some(lambda: random.choice(PATHS[entity][:5]), 2)}
        asked |= {"fields": some(lambda: random.choice(PATHS[entity]), 2)}
    return {name: values for name, values in asked.items() if values}


def _operation(case):
    return case.operation.definition.raw["operationId"].partition(".")[::2]


@schemathesis.hook
def flatmap_case(context, case):
    entity, verb = _operation(case)

    def made_plausible(seed):
        if seed % 3 and verb in ("list", "get", "summary", "export"):
            case.query = query(Random(seed), entity, verb)
        elif seed % 3 and case.headers:
            # A made-up one is refused before the body is looked at.
            for name in ("If-Match", "Idempotency-Key"):
                case.headers.pop(name, None)
        return case

    return strategies.integers(1, 2**32).map(made_plausible) if entity in TERMS else strategies.just(case)


@schemathesis.hook
def filter_case(context, case):
    """`create` also takes a list, on purpose without saying so. `create_many` gets those."""
    return not (_operation(case)[1] == "create" and isinstance(case.body, list))
