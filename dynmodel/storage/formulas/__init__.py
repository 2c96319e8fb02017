"""Checked formulas as ORM expressions, so that they are selected, filtered and sorted in the database."""

from dynmodel.storage.formulas.expressions import ComputedField, Program

__all__ = ["ComputedField", "Program"]
