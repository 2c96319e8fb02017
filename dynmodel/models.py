from dynmodel.records.models import Change as Change
from dynmodel.records.models import PrunedChangeSet as PrunedChangeSet
from dynmodel.records.models import ShapeSet as ShapeSet
from dynmodel.storage.models import ActiveModel, Version, WorkingCopy
from dynmodel.storage.preferences import UserPreferences as UserPreferences

__all__ = ["ActiveModel", "Version", "WorkingCopy"]
