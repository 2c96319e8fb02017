"""A data model that changes at run time: its document, its tables, its admin screens and its REST API."""

import django_stubs_ext

# Lets `ModelAdmin[Version]` and its like be written in annotations and base classes.
django_stubs_ext.monkeypatch()

__all__: list[str] = []
