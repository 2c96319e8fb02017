"""Every setting of the product, read from the Django setting `DYNMODEL` or from the environment."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from difflib import get_close_matches
from email.utils import parseaddr
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

__all__ = ["Settings", "get_settings"]

DEFAULT_READ_TIMEOUT_SECONDS = 30
#: Standard Webhooks asks for 24. This still cannot be guessed.
MIN_WEBHOOK_SECRET_BYTES = 16


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _read_json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"not valid JSON: {error}") from None


@cache
def zone_names() -> frozenset[str]:
    """The names of the IANA time zones. Some systems keep two more files among them, which name no place."""
    return frozenset(available_timezones() - {"Factory", "localtime"})


def _known_zone(name: str) -> str:
    if name in zone_names():
        return name
    by_spelling = {part.lower(): each for each in sorted(zone_names()) for part in (each, each.rpartition("/")[2])}
    close = get_close_matches(name.lower(), by_spelling, n=1, cutoff=0.8)
    raise PydanticCustomError(
        "time_zone",
        "There is no time zone called {name}. Use a name from the IANA database, such as {example}",
        {"name": repr(name), "example": by_spelling[close[0]] if close else "Europe/Berlin"},
    )


def _origin(text: str) -> str:
    """As a browser sends it: in lower case, with no slash at the end and no default port."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?", origin):
        message = (
            "Each origin is a scheme, a host and perhaps a port, such as https://app.example.com, with no wildcard"
        )
        raise PydanticCustomError("origin", message)
    return re.sub("^(http://.+):80$|^(https://.+):443$", r"\1\2", origin)


class WebhookSettings(BaseModel, frozen=True):
    #: Many receivers take a token in their address.
    url: SecretStr
    secret: SecretStr


def _read_webhooks(value: Any) -> Any:
    webhooks = _read_json(value)
    for name, each in webhooks.items() if isinstance(webhooks, dict) else ():
        if problem := _webhook_problem(each):
            raise PydanticCustomError(
                "webhook", "The webhook {name} {problem}", {"name": repr(name), "problem": problem}
            )
    return webhooks


def _webhook_problem(webhook: Any) -> str | None:
    if not isinstance(webhook, dict) or webhook.keys() != {"url", "secret"}:
        return 'needs a "url" and a "secret", and nothing else'
    is_address, key = False, b""
    with suppress(ValueError, TypeError):
        if re.fullmatch(r"https?://[!-~]+", webhook["url"]):
            address = urlsplit(webhook["url"])
            is_address = bool(address.hostname and address.hostname.encode("idna") and address.port != 0)
    with suppress(ValueError, TypeError):
        if found := re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]+)=*", webhook["secret"]):
            key = b64decode(f"{found[1]}==")
    if not is_address:
        return "needs a url that starts with https:// or http://, in ASCII and with no spaces"
    if len(key) < MIN_WEBHOOK_SECRET_BYTES:
        advice = "Make one with: echo whsec_$(openssl rand -base64 32)"
        return f"needs a secret of {MIN_WEBHOOK_SECRET_BYTES} bytes or more in base64. {advice}"
    return None


def _read_llm_settings(value: Any) -> Any:
    """Checks the usual keys. Knowing them all takes Pydantic AI, which is too slow to import at every start."""
    given = _read_json(value)
    if isinstance(given, dict):
        limit, efforts = given.get("max_tokens", 1), ("minimal", "low", "medium", "high", "xhigh", "max")
        if type(limit) is not int or limit < 1:
            raise PydanticCustomError("llm_settings", "max_tokens must be a whole number above 0")
        if given.get("thinking", True) not in (True, False, *efforts):
            raise PydanticCustomError("llm_settings", f"thinking must be true, false or one of {', '.join(efforts)}")
        if not isinstance(given.get("extra_headers", {}), dict):
            raise PydanticCustomError("llm_settings", "extra_headers must be an object of names and values")
    return given


def _sender(text: str) -> str:
    if not (text.isprintable() and re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1])):
        raise PydanticCustomError("sender", "Expected one address, such as Rentals <rentals@example.com>")
    return text


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DYNMODEL_", env_ignore_empty=True, frozen=True)

    home: Path = Path(".dynmodel")
    database_url: SecretStr | None = Field(default=None, validation_alias="database_url")
    redis_url: SecretStr | None = Field(default=None, validation_alias="redis_url")
    email_url: SecretStr | None = Field(default=None, validation_alias="email_url")
    email_from: Annotated[str, AfterValidator(_sender)] | None = None
    webhooks: Annotated[dict[str, WebhookSettings], NoDecode, BeforeValidator(_read_webhooks)] = {}
    secret_key: SecretStr | None = None
    allowed_hosts: CommaList = ["localhost", "127.0.0.1", "[::1]"]
    cors_origins: Annotated[
        list[Annotated[str, AfterValidator(_origin)]], NoDecode, BeforeValidator(_split_commas)
    ] = []
    throttles: CommaList = []
    https: bool = False
    proxy_count: int | None = Field(default=None, ge=0, le=10)
    admin_password: SecretStr | None = None
    apps: CommaList = []
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    llm: str | None = None
    llm_base_url: str | None = None
    llm_api_key: SecretStr | None = None
    #: `extra_headers` may hold a key.
    llm_settings: Annotated[dict[str, Any], NoDecode, BeforeValidator(_read_llm_settings)] = Field({}, repr=False)
    read_timeout_seconds: PositiveFloat = DEFAULT_READ_TIMEOUT_SECONDS
    startup_timeout_seconds: float = Field(default=60, gt=0, le=86_400)
    planning_timeout_seconds: PositiveFloat = 240
    session_idle_seconds: PositiveFloat = 1800
    retained_events: PositiveInt = 1000
    evaluators: Annotated[dict[str, dict[str, Any]], NoDecode, BeforeValidator(_read_json)] = {}
    run_retention_days: float = Field(default=30, ge=0, le=36_500)

    @property
    def proxies(self) -> int:
        """How many proxies add to X-Forwarded-For. The server speaks plain HTTP, so HTTPS means that there is one."""
        return int(self.https) if self.proxy_count is None else self.proxy_count


def read_settings(overrides: dict[str, Any]) -> Settings:
    """The environment's settings under `overrides`, whose keys may have any case and the `DYNMODEL_` prefix."""
    try:
        return Settings(**{key.lower().removeprefix("dynmodel_"): value for key, value in overrides.items()})
    except ValidationError as error:
        # Pydantic's own text would quote the values, and some of them are secrets.
        problems = [f"DYNMODEL_{str(problem['loc'][0]).upper()}: {problem['msg']}." for problem in error.errors()]
        raise ImproperlyConfigured(" ".join(problems)) from None


@cache
def get_settings() -> Settings:
    return read_settings(getattr(settings, "DYNMODEL", {}))


def installation_zone() -> ZoneInfo:
    """The zone of formulas' days, schedules and imports. It is the same for every user."""
    return ZoneInfo(get_settings().time_zone or settings.TIME_ZONE)


def is_standalone() -> bool:
    """Whether this is the ready-made project, or settings built on it. Any other project is a host."""
    return bool(getattr(settings, "DYNMODEL_STANDALONE", False))


@receiver(setting_changed)
def _forget_settings(*, setting: str, **kwargs: Any) -> None:
    if setting == "DYNMODEL":
        get_settings.cache_clear()
