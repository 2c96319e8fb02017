"""From people's files to entities and rows, from records back to files, and a whole installation to one and back."""
