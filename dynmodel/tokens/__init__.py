"""API tokens: making and finding them, what each may do, and when it was last used."""
