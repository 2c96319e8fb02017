"""The screens of datasets, their examples, and experiments."""
