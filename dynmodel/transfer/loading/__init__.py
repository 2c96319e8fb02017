"""Puts the rows of tables into entities, with the checks of any other write."""
