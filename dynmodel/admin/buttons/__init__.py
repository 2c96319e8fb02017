"""The buttons of automations, on a record's page and among a list's actions."""
