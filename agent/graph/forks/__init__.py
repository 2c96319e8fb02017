"""Makes a new run from an earlier one. `plan` says which steps it keeps, `steps` copies them, and `runs` starts it."""
