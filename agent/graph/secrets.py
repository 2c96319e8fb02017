"""Keeps API keys out of whatever is stored or shown. Some servers repeat the key in their errors."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from dynmodel.conf import get_settings

#: Anything shorter is a placeholder for a local server, and may well be an ordinary word.
_MIN_LENGTH = 8
_of_models: set[str] = set()


def remember_key(key: str) -> None:
    _of_models.add(key)


def _secrets() -> list[str]:
    settings = get_settings()
    found = [os.environ[name] for name in os.environ if name.endswith(("_API_KEY", "_AUTH_TOKEN"))]
    found += [*_of_models, settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""]
    if settings.llm_base_url and "[" not in settings.llm_base_url:
        address = urlsplit(settings.llm_base_url)
        # Azure's version is a date, which a plan may hold too.
        found += [address.password or "", *(value for name, value in parse_qsl(address.query) if name != "api-version")]
    for name, value in settings.llm_settings.get("extra_headers", {}).items():
        if re.search("auth|key|token|secret|cookie", name, re.I):
            found.append(str(value).rpartition(" ")[2])
    return [secret.strip() for secret in found if len(secret.strip()) >= _MIN_LENGTH]


def without_keys(text: str) -> str:
    for secret in _secrets():
        text = text.replace(secret, "[key]")
    return text


def redact(text: str) -> str:
    """Also drops the user and password from any address."""
    return re.sub(r"(?<=://)[^/@\s]+@", "", without_keys(text))


def safe_start(text: str) -> str:
    """Of a text that is still arriving: all but an end that may turn out to be the start of a key."""
    text = without_keys(text)
    starts = (size for secret in _secrets() for size in range(1, len(secret)) if text.endswith(secret[:size]))
    return text[: len(text) - max(starts, default=0)]
