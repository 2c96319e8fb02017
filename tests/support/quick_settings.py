"""The product's own settings, less some things that cost a test process seconds and that no test is about."""

import gc
import os
from functools import cache

from django.urls import resolvers

from dynmodel.project.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client lists all the static files as it starts.
WHITENOISE_AUTOREFRESH = True
# Only a crash of the database server itself could tell the difference.
os.environ.setdefault("PGOPTIONS", "-c synchronous_commit=off")
# Importing the providers' SDKs makes millions of objects, which the collector would go through again and again.
gc.set_threshold(100_000)
# Each version of the model gets URLs of its own, and Django would parse the same patterns again for each.
resolvers.normalize = cache(resolvers.normalize)
