import os

import django

from dynmodel.asgi import with_websockets
from dynmodel.http.handler import OneThreadHandler

__all__ = ["application"]

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dynmodel.project.settings")
django.setup(set_prefix=False)
application = with_websockets(OneThreadHandler())
