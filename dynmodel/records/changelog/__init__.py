"""The log of every change to a record. History, the trash, undo and the feed are all read from it."""
