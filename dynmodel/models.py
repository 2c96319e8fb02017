from dynmodel.storage.models import ActiveModel, Version, WorkingCopy

__all__ = ["ActiveModel", "Version", "WorkingCopy"]
