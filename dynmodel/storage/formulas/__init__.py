"""Checked formulas as ORM expressions, so that they are selected, filtered and sorted in the database."""

from dynmodel.storage.formulas.expressions import ComputedField as ComputedField
from dynmodel.storage.formulas.expressions import Program as Program
