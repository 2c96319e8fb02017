"""How a screen shows a record's values. Lists, cards, related lists and read-only forms all draw them here."""

from dynmodel.admin.values.columns import list_column as list_column
from dynmodel.admin.values.drawing import record_url as record_url
from dynmodel.admin.values.drawing import value_html as value_html
from dynmodel.admin.values.loading import records_showing as records_showing
from dynmodel.admin.values.text import value_text as value_text
from dynmodel.records.names import record_name as record_name
from dynmodel.records.wording.values import format_value as format_value
