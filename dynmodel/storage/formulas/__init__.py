"""Checked formulas as ORM expressions, so that they are selected, filtered and sorted in the database."""

from dynmodel.storage.formulas.expressions import NOTHING_GIVEN as NOTHING_GIVEN
from dynmodel.storage.formulas.expressions import ComputedField as ComputedField
from dynmodel.storage.formulas.expressions import Givens as Givens
from dynmodel.storage.formulas.expressions import Program as Program
from dynmodel.storage.formulas.expressions import backend_of as backend_of
from dynmodel.storage.formulas.expressions import current_viewer as current_viewer
from dynmodel.storage.formulas.expressions import viewed_by as viewed_by
