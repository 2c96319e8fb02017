"""Made-up records that wait for a publish: how they are written down, tied to a text, and read against a document."""
