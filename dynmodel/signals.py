"""Signals for the host project."""

from django.dispatch import Signal

__all__ = ["automations_fired", "model_published", "record_changed"]

#: Sent after each publish and restore has committed, in the process that made it, with the new `version`.
model_published = Signal()
#: Sent for each logged change after its commit, in the process that made it, with the `change` as the feed gives it.
record_changed = Signal()
#: Sent after a commit that has left outside steps to deliver, in the process that made it, with the `firings`' UUIDs.
automations_fired = Signal()

# The rest are for our own apps. They are sent inside the transaction, which a receiver's error takes back.

#: With the `firings` that have outside steps.
firings_stored = Signal()
#: With an `entity`'s uid and the `keys` of its erased records, or None where a purge has taken values of any.
values_erased = Signal()
#: With the `apps` of the backup's migrations, once all its rows are in their tables.
backup_filled = Signal()
#: Just before a transaction that writes real records. A receiver's error refuses it.
write_starting = Signal()
