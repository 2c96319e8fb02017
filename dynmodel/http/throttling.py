"""The REST framework throttles that DYNMODEL_THROTTLES names."""

from django.utils.module_loading import import_string
from rest_framework.throttling import BaseThrottle

from dynmodel.conf import get_settings


def configured_throttles() -> list[BaseThrottle]:
    """New ones for each request, since a throttle keeps its verdict on itself."""
    return [import_string(path)() for path in get_settings().throttles]
