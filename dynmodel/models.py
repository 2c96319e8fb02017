from dynmodel.records.automations.models import Firing as Firing
from dynmodel.records.idempotency.models import IdempotencyKey as IdempotencyKey
from dynmodel.records.models import Change as Change
from dynmodel.records.models import PrunedChangeSet as PrunedChangeSet
from dynmodel.records.models import ShapeSet as ShapeSet
from dynmodel.storage.models import ActiveModel, Version, WorkingCopy
from dynmodel.storage.personal_views import PersonalView as PersonalView
from dynmodel.storage.preferences import UserPreferences as UserPreferences
from dynmodel.tokens.models import TokenDetails as TokenDetails

__all__ = ["ActiveModel", "Version", "WorkingCopy"]
