"""The screens on which the members of a group answer the questions that are put to it."""
