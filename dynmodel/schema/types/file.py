"""An uploaded file. The value is its place among the uploads, which `dynmodel.storage.files` looks after."""

from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_text
from dynmodel.schema.types.definition import UNCHANGED, AttributeType, ImportFormat, Spelling

FILE = AttributeType(
    name="file",
    label=_("File"),
    advice="an upload.",
    parse=parse_text,
    json_schema={"type": "string", "format": "uri-reference"},
    options=frozenset({"accept"}),
    formula_kind="opaque",
    field=None,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, str),
    lookups=("isnull",),
    is_opaque=True,
    is_long=True,
    import_format=ImportFormat(notation="text"),
)
