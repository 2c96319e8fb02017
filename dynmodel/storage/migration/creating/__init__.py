"""The records that a publish creates: by an entity's `fill`, and by a link's `create_missing`."""
