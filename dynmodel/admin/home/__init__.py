"""The home page, with its search across entities and its offer of the starter."""
