"""Small copies of stored images, made when first asked for. They are a cache, and may be deleted at any time."""

import shutil
import uuid
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from django.core.exceptions import SuspiciousFileOperation

from dynmodel.storage.files import MAX_FILE_BYTES, StoredFile, is_upload_folder, thumbnails_folder
from dynmodel.storage.images.decoding import HEAD_BYTES, NotAnImageError, decode, format_of

#: The longer side, in pixels, largest first.
SIZES = {"preview": 960, "thumbnail": 160}
MEDIA_TYPE = "image/webp"
_REFUSED = "refused"


def fingerprint(file: StoredFile) -> str:
    """A stored file never changes, so its path stands for its content."""
    return sha256(str(file.name).encode()).hexdigest()[:16]


def may_be_image(file: StoredFile) -> bool:
    """It decodes nothing, so it knows of a damaged image only once `small_copy` has tried it."""
    try:
        refused = _cached(file, _REFUSED)
        return bool(refused and not refused.exists() and format_of(_read(file, HEAD_BYTES)))
    except (OSError, SuspiciousFileOperation):
        return False


def small_copy(file: StoredFile, size: str) -> bytes | None:
    """Encoded anew, so it has the file's pixels and nothing else of it. None if the file is gone or is no image."""
    if not (may_be_image(file) and (path := _cached(file, size))):
        return None
    with suppress(OSError):
        return path.read_bytes()
    try:
        image = decode(_read(file, MAX_FILE_BYTES), max(SIZES.values()))
    except FileNotFoundError:
        return None
    except NotAnImageError:
        _keep(file, {_REFUSED: b""})
        return None
    copies = {}
    for name, side in SIZES.items():
        image.thumbnail((side, side))
        image.save(encoded := BytesIO(), "WEBP", quality=82)
        copies[name] = encoded.getvalue()
    _keep(file, copies)
    return copies[size]


def _read(file: StoredFile, length: int) -> bytes:
    with Path(file.path).open("rb") as content:
        return content.read(length)


def _cached(file: StoredFile, name: str) -> Path | None:
    """None for a path that host code has made up, since nothing would delete its copies."""
    folder = str(file.name).partition("/")[0]
    return thumbnails_folder() / folder / f"{fingerprint(file)}.{name}" if is_upload_folder(folder) else None


def _keep(file: StoredFile, copies: dict[str, bytes]) -> None:
    for name, content in copies.items():
        path = _cached(file, name)
        assert path is not None
        # A full disk only costs the next request some time.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(uuid.uuid4().hex)
            try:
                partial.write_bytes(content)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        # `delete_upload` takes the file before its copies, so either it or this sees what was just written.
        if not Path(file.path).exists():
            shutil.rmtree(path.parent, ignore_errors=True)
