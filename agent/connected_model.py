"""The language model that a superuser has connected in the builder, and the settings that follow from it.

It is an encrypted file in the data folder and not a row, so no backup or dump of the database holds the key.
"""

from base64 import urlsafe_b64encode
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings as django_settings
from django.utils.crypto import salted_hmac
from pydantic import BaseModel, Field, SecretStr

from agent.graph.secrets import remember_key
from dynmodel.conf import Settings, get_settings


class PageSettings(Settings):
    """Settings whose language model was chosen on the page, where advice about it should lead."""


class ConnectedModel(BaseModel, frozen=True):
    #: As DYNMODEL_LLM would have it.
    name: str
    base_url: str = ""
    key: str = Field("", repr=False)

    def settings(self) -> Settings:
        """From this call on, the key is blanked in whatever this process stores or shows."""
        remember_key(self.key)
        key = SecretStr(self.key) if self.key else None
        chosen = {"llm": self.name, "llm_base_url": self.base_url or None, "llm_api_key": key}
        return PageSettings.model_construct(**{**dict(get_settings()), **chosen})


def language_model_settings() -> Settings:
    """The settings as of now, with the page's language model unless the environment decides."""
    connected = None if deciding_variable() else read_connected_model()
    return connected.settings() if connected else get_settings()


def with_model(settings: Settings, llm: str) -> Settings:
    """The key and the headers are for the configured server or provider, and no other is sent them."""
    if settings.llm_base_url or llm.partition(":")[0] == str(settings.llm).partition(":")[0]:
        return settings.model_copy(update={"llm": llm})
    kept = {key: value for key, value in settings.llm_settings.items() if key != "extra_headers"}
    return settings.model_copy(update={"llm": llm, "llm_api_key": None, "llm_settings": kept})


def deciding_variable() -> str | None:
    """One that is set, and so switches the page off. Mixing the two could send the environment's key elsewhere."""
    settings = get_settings()
    values = {
        "DYNMODEL_LLM": settings.llm,
        "DYNMODEL_LLM_BASE_URL": settings.llm_base_url,
        "DYNMODEL_LLM_API_KEY": settings.llm_api_key,
        "DYNMODEL_LLM_SETTINGS": settings.llm_settings.get("extra_headers"),
    }
    return next((name for name, value in values.items() if value), None)


def read_connected_model() -> ConnectedModel | None:
    try:
        return ConnectedModel.model_validate_json(_cipher().decrypt(_file().read_bytes()))
    except (FileNotFoundError, InvalidToken):
        return None


def is_unreadable() -> bool:
    """Whether one was connected under a secret key that the installation no longer has."""
    return _file().exists() and read_connected_model() is None


def connect(model: ConnectedModel) -> None:
    """Every process uses it from its next call on. Raises OSError."""
    _file().parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=_file().parent, prefix=".language_model", delete=False) as temporary:
        temporary.write(_cipher().encrypt(model.model_dump_json().encode()))
    Path(temporary.name).replace(_file())


def disconnect() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return get_settings().home / "language_model"


def _cipher() -> MultiFernet:
    secrets = [django_settings.SECRET_KEY, *django_settings.SECRET_KEY_FALLBACKS]
    keys = [salted_hmac("dynmodel.language_model", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in keys])
