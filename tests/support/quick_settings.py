"""The product's own settings, less some things that cost a test process seconds and that no test is about."""

import gc
import os

from dynmodel.project.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client lists all the static files as it starts.
WHITENOISE_AUTOREFRESH = True
# Only a crash of the database server itself could tell the difference.
os.environ.setdefault("PGOPTIONS", "-c synchronous_commit=off")
# Importing the providers' SDKs makes millions of objects, which the collector would go through again and again.
gc.set_threshold(100_000)
