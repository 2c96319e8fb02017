"""Editing in an entity's list: its cells, new rows, a paste, and "Edit selected"."""
