"""The Django model classes of one version, built at run time."""
