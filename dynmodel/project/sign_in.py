"""Tells django-axes who is trying to sign in, and from where."""

from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Any

from axes.backends import AxesStandaloneBackend
from django.http import HttpRequest

from dynmodel.conf import get_settings


class Throttle(AxesStandaloneBackend):
    """Axes' own raises when code calls `authenticate` with no request, as Django's test client does."""

    def authenticate(self, request: HttpRequest | None, *args: Any, **credentials: Any) -> None:
        if request is not None:
            super().authenticate(request, *args, **credentials)


def client_address(request: HttpRequest) -> str | None:
    """As the outermost of our proxies saw it. What stands further left in X-Forwarded-For is the client's own word."""
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    nearest_first = [request.META.get("REMOTE_ADDR", ""), *reversed(forwarded)]
    for text in reversed(nearest_first[: get_settings().proxies + 1]):
        try:
            address = ip_address(_without_port(text.strip()))
        except ValueError:
            continue
        if isinstance(address, IPv6Address):
            # One subscriber has a whole /64 to choose from.
            return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False).network_address)
        return str(address)
    return None


def _without_port(text: str) -> str:
    if text.startswith("["):
        return text[1:].partition("]")[0]
    return text.partition(":")[0] if text.count(":") == 1 else text


def username(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Cut to the length of the column that keeps it."""
    return str((credentials or {}).get("username") or "")[:255]
