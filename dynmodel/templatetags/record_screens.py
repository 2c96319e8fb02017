"""Tags for the templates of an entity's list and form."""

from django import template

from dynmodel.admin.values.table import table_context

register = template.Library()
register.inclusion_tag("dynmodel/record_table.html", name="record_table")(table_context)
