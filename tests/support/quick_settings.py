"""The product's own settings, less two things that cost a test process seconds and that no test is about."""

import gc

from dynmodel.project.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Importing the providers' SDKs makes millions of objects, which the collector would go through again and again.
gc.set_threshold(100_000)
