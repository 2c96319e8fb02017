"""The one door to records. Whatever reads or writes them comes through here, and every write is logged."""

from dynmodel.records.door import Records, read_changes, undo_change_set

__all__ = ["Records", "read_changes", "undo_change_set"]
