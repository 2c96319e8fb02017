"""What the document says about every write: `old()`, `on_save`, `locked`, and the row locks that make checks hold."""
