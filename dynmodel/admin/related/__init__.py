"""The lists under a record's form, of the records that link to it."""
