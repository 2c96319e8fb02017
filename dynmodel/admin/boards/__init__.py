"""An entity's board: its page, its counts, and moving a card."""
