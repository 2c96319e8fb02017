"""What the document's automations do inside a write's own transaction.

`events` notes what a write does, `running` carries out the steps that follow from it, and `firings` hands the steps
that reach outside the database over to whatever delivers them after the commit. `buttons` and `schedules` start an
automation with no write before it.
"""
