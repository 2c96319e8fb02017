"""Turns our few settings into Django's."""

import secrets
from typing import Any
from urllib.parse import unquote, urlsplit

import dj_database_url
import django
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock, Timeout

from dynmodel.conf import Settings

_KEY_WAIT_SECONDS = 10
_MAIL_TIMEOUT_SECONDS = 15
_MAIL_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465, "smtps": 465}


def prepare_home(config: Settings) -> None:
    try:
        config.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"DYNMODEL_HOME: cannot use {config.home} as a folder: {error.strerror}.") from None


def secret_key(config: Settings) -> str:
    if config.secret_key:
        return config.secret_key.get_secret_value()
    file = config.home / "secret_key"
    if not file.exists() or not file.read_text():
        try:
            with FileLock(config.home / "secret_key.lock", timeout=_KEY_WAIT_SECONDS):
                file.touch(mode=0o600)
                if not file.read_text():
                    file.write_text(secrets.token_urlsafe(50))
        except Timeout as error:
            message = f"Gave up after {_KEY_WAIT_SECONDS} seconds of waiting for the process that has locked"
            raise ImproperlyConfigured(f"{message} {error.lock_file}. End it, or set DYNMODEL_SECRET_KEY.") from None
    return file.read_text().strip()


def database(config: Settings) -> dict[str, Any]:
    if config.database_url is None:
        return {
            "ENGINE": "dynmodel.project.sqlite",
            "NAME": config.home.resolve() / "db.sqlite3",
            # A transaction that takes the write lock as it starts waits its turn. One that asks later just fails.
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": "PRAGMA journal_mode=WAL"},
        }
    url = config.database_url.get_secret_value()
    try:
        if not url.startswith(("postgres://", "postgresql://")):
            raise ValueError
        parsed: dict[str, Any] = dict(dj_database_url.parse(url, engine="dynmodel.project.postgresql"))
    except ValueError:
        message = "DATABASE_URL must look like postgresql://user:password@host/name. Leave it unset for SQLite."
        raise ImproperlyConfigured(message) from None
    # Under ASGI each request has a thread of its own, so without a pool each would open a connection.
    parsed["OPTIONS"] = {"pool": {"min_size": 1, "max_size": 16, "timeout": 20}, **parsed.get("OPTIONS", {})}
    return parsed


def channel_layer(config: Settings) -> dict[str, Any]:
    if config.redis_url is None:
        return {"BACKEND": "channels.layers.InMemoryChannelLayer"}
    # The other Redis layer drops idle websockets unless its socket timeouts are tuned.
    return {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [config.redis_url.get_secret_value()], "prefix": "dynmodel"},
    }


def mail(config: Settings) -> dict[str, Any]:
    """Django's settings for mail by their names, which changed in Django 6.1."""
    sender = {"DEFAULT_FROM_EMAIL": config.email_from} if config.email_from else {}
    if config.email_url is None:
        return sender
    options = _mail_options(config.email_url.get_secret_value())
    if django.VERSION >= (6, 1):
        mailer = {"BACKEND": "django.core.mail.backends.smtp.EmailBackend", "OPTIONS": options}
        return {**sender, "MAILERS": {"default": mailer}}
    names = {"username": "host_user", "password": "host_password"}
    return sender | {f"EMAIL_{names.get(name, name).upper()}": value for name, value in options.items()}


def _mail_options(url: str) -> dict[str, Any]:
    try:
        address = urlsplit(url)
        if address.scheme not in _MAIL_PORTS or not address.hostname or address.path.strip("/") or address.query:
            raise ValueError
        return {
            "host": address.hostname,
            "port": address.port or _MAIL_PORTS[address.scheme],
            "username": unquote(address.username or ""),
            "password": unquote(address.password or ""),
            "use_tls": address.scheme == "smtp+tls",
            "use_ssl": address.scheme in ("smtp+ssl", "smtps"),
            "timeout": _MAIL_TIMEOUT_SECONDS,
        }
    except ValueError:
        raise ImproperlyConfigured(
            "EMAIL_URL must look like smtp+tls://user:password@host:587, with special characters percent-encoded. "
            "smtp+tls uses STARTTLS, smtp+ssl uses TLS from the start, and smtp uses neither."
        ) from None
