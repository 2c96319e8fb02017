"""An entity's list: what its address selects, the filter form, columns, groups, totals and saved views."""
