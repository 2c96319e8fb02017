"""The product's own settings on a scratch data folder. DATABASE_URL and REDIS_URL choose the services."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("DYNMODEL_")]:
    del os.environ[name]
os.environ["DYNMODEL_HOME"] = _home = tempfile.mkdtemp(prefix="dynmodel-tests-")
# Each builder run would set off an evaluation. The tests of that switch it on, and real servers have it on.
os.environ["DYNMODEL_EVALUATORS"] = '{"draft-quality": {"enabled": false}}'
atexit.register(shutil.rmtree, _home, ignore_errors=True)

from tests.support.quick_settings import *  # noqa: E402, F403
from tests.support.quick_settings import DATABASES, INSTALLED_APPS  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, since the worker's threads need connections of their own.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
else:
    # The test processes share the server's hundred connections, so each gives back those that it does not use.
    DATABASES["default"]["OPTIONS"]["pool"]["max_idle"] = 0.5

INSTALLED_APPS = [*INSTALLED_APPS, "tests.support.depot"]

# The manual's example agent sends mail, and Django 6.1 warns unless a mailer is named.
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
