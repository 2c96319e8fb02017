from dynmodel.records.models import Change as Change
from dynmodel.records.models import PrunedChangeSet as PrunedChangeSet
from dynmodel.records.models import ShapeSet as ShapeSet
from dynmodel.storage.models import ActiveModel, Version, WorkingCopy

__all__ = ["ActiveModel", "Version", "WorkingCopy"]
