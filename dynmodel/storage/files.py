"""Uploaded files. A column holds `<random folder>/<name>`, and only a purge or an erasure deletes a file."""

import shutil
import uuid
from hashlib import sha256
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import quote

from django.core.exceptions import SuspiciousFileOperation, ValidationError
from django.core.files import File
from django.core.files.storage import FileSystemStorage
from django.db import models
from django.db.models.fields.files import FieldFile
from django.urls import reverse

from dynmodel.conf import get_settings
from dynmodel.storage.images.decoding import MEDIA_TYPES, NotAnImageError, decode

MAX_FILE_BYTES = 50_000_000
MAX_NAME_BYTES = 200


def uploads_folder() -> Path:
    return get_settings().home.resolve() / "uploads"


def thumbnails_folder() -> Path:
    """It mirrors the folders of the uploads, and is apart from them so that no backup holds it."""
    return get_settings().home.resolve() / "thumbnails"


def is_upload_folder(name: str) -> bool:
    """Host code can put any text in a file's column."""
    return len(name) == 32 and name.isalnum()


def delete_upload(folder: str) -> None:
    for root in (uploads_folder(), thumbnails_folder()):
        shutil.rmtree(root / folder, ignore_errors=True)


def download_url(entity: str, key: int, attribute: str, stored: str) -> str:
    base = reverse("dynmodel-api:model").removesuffix("model/")
    return f"{base}data/{entity}/{key}/{attribute}/{quote(stored.rpartition('/')[2])}"


def check_upload(file: Any) -> None:
    if not file._committed:
        check_size(file)
        if file.field.images_only:
            check_image(file.file)


def check_size(file: Any) -> None:
    if file.size > MAX_FILE_BYTES:
        raise ValidationError(f"A file may have {MAX_FILE_BYTES:,} bytes at most.", code="unfit")


def check_image(upload: Any) -> None:
    """Decodes all of its first frame, and leaves it readable. The file's name and declared type count for nothing."""
    check_size(upload)
    source = repeatable(upload)
    source.seek(0)
    content = source.read()
    source.seek(0)
    content = content.encode() if isinstance(content, str) else content
    # A form checks its input, and then the write does.
    if vars(upload).get("_checked_image") != (digest := sha256(content).digest()):
        try:
            decode(content, side=1)
        except NotAnImageError as error:
            raise ValidationError(str(error), code="unfit") from None
        vars(upload)["_checked_image"] = digest


def check_stored_image(field: "FileField", path: str) -> None:
    """For a file that is taken over from another attribute or record."""
    try:
        with field.storage.open(path) as file:
            check_image(file)
    except (OSError, SuspiciousFileOperation):
        raise ValidationError("There is no such stored file.", code="unfit") from None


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
    field: "FileField"

    def __str__(self) -> str:
        return (self.name or "").rpartition("/")[2]

    @property
    def attribute_name(self) -> str:
        record: Any = self.instance
        return next(str(name) for name, each in record._entity_class.fields.items() if each.field is self.field)

    @property
    def url(self) -> str:
        record: Any = self.instance
        return download_url(record._entity_class.entity.name, record.pk, self.attribute_name, str(self.name))

    def save(self, name: str, content: Any, save: bool = True) -> None:
        """The ORM stores every file through this. Raises ValidationError if it must be an image and is none."""
        if self.field.images_only:
            content = content if isinstance(content, File) else File(content, name)
            check_image(content)
        super().save(name, content, save)


class FileField(models.FileField):
    attr_class = StoredFile

    def __init__(self, *, images_only: bool = False, **options: Any) -> None:
        self.images_only = images_only
        super().__init__(**{**options, "upload_to": _new_path, "storage": _Uploads(), "max_length": 1000})

    def formfield(self, *args: Any, **options: Any) -> Any:
        field = super().formfield(*args, **options)
        if field and self.images_only:
            field.widget.attrs["accept"] = MEDIA_TYPES
        return field

    def get_prep_value(self, value: Any) -> str | None:
        return super().get_prep_value(value.name if isinstance(value, FieldFile) else value) or None
