"""Replies that propose taking something back. They change nothing: a person applies them."""
