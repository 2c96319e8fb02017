"""Lets a node run again from its top without repeating what it has already done."""
