"""Input that waits in the data folder for its form to be shown again: chosen files, and whole forms.

Everything here is found by a name that is derived from its user, so nobody else can ask for it. It goes when the form
is saved, or else with the receipts' sweep.
"""

import json
import secrets
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.contrib.auth import get_user_model
from django.core import signing
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, QueryDict
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy

from dynmodel.admin.receipts import forms_folder
from dynmodel.storage.files import MAX_FILE_BYTES

OWNER_INPUT = "_owner"
RESUME_PARAMETER = "_resume"
KEPT_SUFFIX = "-kept"
#: For so long after it was opened, a form can vouch for its user without a session.
OWNER_DAYS = 7
INPUT_IS_BACK = gettext_lazy("Your input is back, but it is not saved yet. Check it and save.")
NOTHING_WAITING = gettext_lazy(
    "No input of yours is waiting here. It has been saved, is too old, or belongs to another user."
)
_OWNER_SALT = "dynmodel.form.owner"


def _path(user: Any, key: str) -> Path:
    return forms_folder() / salted_hmac("dynmodel.form.input", f"{user.pk}:{key}", algorithm="sha256").hexdigest()


def _write(path: Path, chunks: Any) -> None:
    """Whole or not at all."""
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    with draft.open("wb") as file:
        file.writelines(chunks)
    draft.replace(path)


class KeptUpload(UploadedFile):  # type: ignore[type-arg]
    """Raises OSError if this user has no such file."""

    def __init__(self, user: Any, token: str) -> None:
        self.token, self.path = token, _path(user, token.partition("/")[0])
        super().__init__(self.path.open("rb"), token.partition("/")[2] or "file", size=self.path.stat().st_size)


def keep_upload(user: Any, upload: Any, key: str | None = None) -> str | None:
    """The token by which a form brings the file back. None if it cannot be kept."""
    with suppress(OSError):
        if isinstance(upload, KeptUpload):
            upload.path.touch()
            return upload.token
        if upload.size <= MAX_FILE_BYTES:
            key = key or secrets.token_hex(16)
            _write(_path(user, key), upload.chunks())
            return f"{key}/{upload.name}"
    return None


def add_kept_uploads(request: HttpRequest) -> list[str]:
    """Puts the files that a form names among its uploads, unless it has newer ones. Returns the names of lost ones."""
    lost = []
    for name, token in request.POST.items():
        field = name.removesuffix(KEPT_SUFFIX)
        if field != name and field not in request.FILES:
            try:
                request.FILES[field] = KeptUpload(request.user, str(token))
            except OSError:
                lost.append(str(token).partition("/")[2])
    return lost


def discard_kept_input(request: HttpRequest) -> None:
    """For a form that has been saved."""
    keys = [str(token).partition("/")[0] for name, token in request.POST.items() if name.endswith(KEPT_SUFFIX)]
    for key in filter(None, [*keys, request.GET.get(RESUME_PARAMETER)]):
        with suppress(OSError):
            _path(request.user, key).unlink()


def owner_token(user: Any) -> str:
    """Says whose form it is. Like a CSRF token, it is known only to the page."""
    return signing.dumps([str(user.pk), secrets.token_hex(8)], salt=_OWNER_SALT)


def owner_of(request: HttpRequest) -> Any:
    """The active user for whom the sent form was drawn, if it says."""
    try:
        key = signing.loads(request.POST.get(OWNER_INPUT, ""), salt=_OWNER_SALT, max_age=timedelta(days=OWNER_DAYS))[0]
    except signing.BadSignature:
        return None
    user = request.user if str(request.user.pk) == key else get_user_model()._default_manager.filter(pk=key).first()
    return user if user and user.is_active else None


@dataclass(frozen=True)
class ParkedForm:
    """A sent form that cannot be carried out yet."""

    key: str
    data: QueryDict

    @classmethod
    def park(cls, request: HttpRequest, user: Any) -> "ParkedForm":
        """Sending one form again replaces what it left before. Passwords are not written down. Raises OSError."""
        key = salted_hmac(
            _OWNER_SALT, request.POST.get(OWNER_INPUT) or secrets.token_hex(16), algorithm="sha256"
        ).hexdigest()
        data = request.POST.copy()
        for name in [name for name in data if "password" in name.lower() or name == "csrfmiddlewaretoken"]:
            del data[name]
        for place, (name, upload) in enumerate(request.FILES.items()):
            # A token that leads to no file makes the form ask for the file again.
            data[name + KEPT_SUFFIX] = keep_upload(user, upload, f"{key}.{place}") or f"/{upload.name}"  # type: ignore[union-attr]
        _write(_path(user, key), [json.dumps(dict(data.lists())).encode()])
        return cls(key, data)

    @classmethod
    def find(cls, user: Any, key: str) -> "ParkedForm | None":
        data = QueryDict(mutable=True)
        try:
            for name, values in json.loads(_path(user, key).read_bytes()).items():
                data.setlist(name, [str(value) for value in values])
        except (OSError, ValueError, AttributeError, TypeError):
            return None
        return cls(key, data)

    def as_sent(self, request: HttpRequest) -> HttpRequest:
        """A copy of the request that posts this form. It has no CSRF token, so the caller must save nothing."""
        request.FILES  # noqa: B018  # The copy shares them, so they are closed with the request.
        sent = copy(request)
        sent.method, sent.POST = "POST", self.data  # type: ignore[assignment]
        vars(sent)["csrf_processing_done"] = True
        return sent

    def url(self, request: HttpRequest, path: str | None = None) -> str:
        """Where its owner gets the form back."""
        query = request.GET.copy()
        query[RESUME_PARAMETER] = self.key
        return f"{path or request.path}?{query.urlencode()}"
