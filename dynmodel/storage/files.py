"""Uploaded files. A column holds `<random folder>/<name>`, and only a purge or an erasure deletes a file."""

import shutil
import uuid
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import quote

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import FileSystemStorage
from django.db import models
from django.db.models.fields.files import FieldFile
from django.urls import reverse

from dynmodel.conf import get_settings

MAX_FILE_BYTES = 50_000_000
MAX_NAME_BYTES = 200


def uploads_folder() -> Path:
    return get_settings().home.resolve() / "uploads"


def download_url(entity: str, key: int, attribute: str, stored: str) -> str:
    base = reverse("dynmodel-api:model").removesuffix("model/")
    return f"{base}data/{entity}/{key}/{attribute}/{quote(stored.rpartition('/')[2])}"


def check_upload(file: Any) -> None:
    if not file._committed:
        check_size(file)


def check_size(file: Any) -> None:
    if file.size > MAX_FILE_BYTES:
        raise ValidationError(f"A file may have {MAX_FILE_BYTES:,} bytes at most.", code="unfit")


def repeatable(upload: Any) -> Any:
    """The upload, such that storing it leaves it readable for a write that has to start again."""
    if not upload.seekable():
        copy = SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115  # It lives as long as the upload.
        shutil.copyfileobj(upload.file, copy)
        upload.file = copy
    # Django would move a temporary file away.
    return File(upload.file, upload.name) if hasattr(upload, "temporary_file_path") else upload


class _Uploads(FileSystemStorage):
    @property
    def base_location(self) -> str:
        return str(uploads_folder())

    location = base_location

    def get_valid_name(self, name: str) -> str:
        return name


def _new_path(record: Any, name: str) -> str:
    plain = "".join(letter if letter.isprintable() and letter not in "/\\" else "_" for letter in name).strip(" .")
    # The end is what is kept, for its extension.
    return f"{uuid.uuid4().hex}/{plain.encode()[-MAX_NAME_BYTES:].decode(errors='ignore') or 'file'}"


class StoredFile(FieldFile):
    def __str__(self) -> str:
        return (self.name or "").rpartition("/")[2]

    @property
    def url(self) -> str:
        record: Any = self.instance
        entity_class = record._entity_class
        attribute = next(name for name, each in entity_class.fields.items() if each.field is self.field)
        return download_url(entity_class.entity.name, record.pk, attribute, str(self.name))


class FileField(models.FileField):
    attr_class = StoredFile

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "upload_to": _new_path, "storage": _Uploads(), "max_length": 1000})

    def get_prep_value(self, value: Any) -> str | None:
        return super().get_prep_value(value.name if isinstance(value, FieldFile) else value) or None
