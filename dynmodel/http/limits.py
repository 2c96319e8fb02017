"""Apart from the code that applies them, because Django's settings need them before any app can be imported."""

#: Room for the largest model document once it is escaped as a JSON string.
MAX_BODY_BYTES = 12_000_000
#: A request's first line, with its address, and all its headers together; and the number of those headers.
MAX_HEAD_BYTES = 16_384
MAX_HEADERS = 500
#: Room for a form with its inline records, or with the most links that a `many` takes.
MAX_FORM_FIELDS = 20_000
#: For one username from one address. The lock-out, like the memory of a failure, lasts so many minutes.
MAX_SIGN_IN_FAILURES = 5
LOCKOUT_MINUTES = 15
