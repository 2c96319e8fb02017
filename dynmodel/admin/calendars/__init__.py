"""An entity's calendar: its month and its week."""
