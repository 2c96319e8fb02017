"""The types whose values stand for something else: a value of an enumeration, a record, or several records.

What they stand for depends on the document, so `ValueRules`, `Shape` and storage have branches of their own for them.
A link's ids are read and spelled as the type of its target's key.
"""

from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_integer, parse_text
from dynmodel.schema.types.definition import (
    EQUALITY_LOOKUPS,
    PLAIN_OPTIONS,
    UNCHANGED,
    AttributeType,
    ExportFormat,
    ImportFormat,
    Spelling,
    as_json_text,
)

ENUM = AttributeType(
    name="enum",
    label=_("One of a list"),
    advice="one value from a fixed list. Needs `enumeration`, the name of one that exists or that this plan creates.",
    parse=parse_text,
    json_schema={"type": "string"},
    options=PLAIN_OPTIONS | {"enumeration"},
    formula_kind="enum",
    field=None,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, str),
    lookups=EQUALITY_LOOKUPS,
    is_categorical=True,
    admin_lookups=("exact", "isnull"),
    import_format=ImportFormat(notation="text"),
)

REFERENCE = AttributeType(
    name="reference",
    label=_("Link to one record"),
    advice=(
        'a link to one record of the entity named in `to`. Put it on the "many" side and name it for its role '
        "(`customer`, not `customer_id`). `on_delete` is `protect` unless given; use `cascade` for parts that cannot "
        "exist alone, and `set_null` only on optional links. `inline: true` edits such parts inside their parent's "
        "form. `to` may also be `auth.User` or `auth.Group`, the accounts that sign in."
    ),
    parse=parse_integer,
    json_schema={"type": "integer", "format": "int64"},
    options=frozenset(
        {"to", "reverse", "fill", "create_missing"}
        | {"unique", "index", "on_delete", "inline", "default_formula", "on_save"}
    ),
    formula_kind="record",
    field=None,
    name_suffixes=("_id",),
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, int),
    import_format=ImportFormat(notation="text"),
)

MANY = replace(
    REFERENCE,
    name="many",
    label=_("Links to many records"),
    advice=(
        "links to any number of records of `to`. If a link has attributes of its own, create a linking entity with "
        "two required references instead."
    ),
    options=frozenset({"to", "reverse", "fill", "create_missing"}),
    name_suffixes=(),
    lookups=EQUALITY_LOOKUPS,
    is_opaque=True,
    is_long=True,
    export_format=ExportFormat(
        csv=lambda keys: as_json_text(keys) if keys else "", xlsx=lambda keys: as_json_text(keys) if keys else None
    ),
)
