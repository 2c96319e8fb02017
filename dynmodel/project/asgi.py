import os

from django.core.asgi import get_asgi_application

from dynmodel.asgi import with_websockets

__all__ = ["application"]

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dynmodel.project.settings")
application = with_websockets(get_asgi_application())
