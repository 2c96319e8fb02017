"""Apart from the code that applies it, because Django's settings need it before any app can be imported."""

#: Room for the largest model document once it is escaped as a JSON string.
MAX_BODY_BYTES = 12_000_000
