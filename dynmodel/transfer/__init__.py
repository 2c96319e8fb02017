"""Import and export: from people's files to entities and rows, and from records back to files."""
