"""Reading an image that a user has sent, in bounded memory and time."""

import re
import threading
from contextlib import suppress
from io import BytesIO
from itertools import islice

from django.utils.translation import gettext as _
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin

MAX_PIXELS = 25_000_000
#: A JPEG is decoded at a fraction of its size, and this admits a phone's 50 megapixels.
MAX_JPEG_PIXELS = 52_000_000
MAX_SIDE = 30_000
#: Each scan of a progressive JPEG is a pass over all its pixels, and may take only a few bytes. Ten are usual.
MAX_JPEG_SCANS = 50
HEAD_BYTES = 32

#: By Pillow's name. No other decoder ever sees an upload: some of them start programs.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:.{4})*?avi[fs]",
    "TIFF": rb"II\*\x00|MM\x00\*",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
}
MEDIA_TYPES = ",".join(f"image/{name.lower()}" for name in _SIGNATURES)
_HEIC = re.compile(rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
_JPEG_SCAN = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
#: A list asks for all its thumbnails at once.
_decoders = threading.BoundedSemaphore(2)


class NotAnImageError(ValueError):
    """Its message is for the user who sent the file."""


def format_of(head: bytes) -> str | None:
    """What a file claims to be by its first `HEAD_BYTES`, if that is a format that is accepted."""
    return next((name for name, each in _SIGNATURES.items() if re.match(each, head[:HEAD_BYTES], re.DOTALL)), None)


def decode(content: bytes, side: int) -> Image.Image:
    """The first frame, upright, in sRGB, with no metadata, and at most `side` pixels each way.

    Raises NotAnImageError.
    """
    if (kind := format_of(content)) is None:
        if _HEIC.match(content):
            raise NotAnImageError(_("HEIC images cannot be read. Save the picture as a JPEG, and choose that."))
        raise NotAnImageError(_("This file is not an image in JPEG, PNG, GIF, WebP, AVIF, TIFF or BMP format."))
    if kind == "JPEG" and any(islice(_JPEG_SCAN.finditer(content), MAX_JPEG_SCANS, None)):
        raise NotAnImageError(_("This JPEG has more than %d scans. Save it again in an editor.") % MAX_JPEG_SCANS)
    limit = MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS
    try:
        with _decoders, Image.open(BytesIO(content), formats=[kind]) as image:
            if any(width * height > limit or max(width, height) > MAX_SIDE for width, height in _buffers(image)):
                raise Image.DecompressionBombError
            return _redrawn(image, side)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        text = _(
            "This image is too large. It may have %(area)d megapixels, and %(side)s pixels on a side. Scale it down."
        )
        raise NotAnImageError(text % {"area": limit // 10**6, "side": f"{MAX_SIDE:,}"}) from None
    except MemoryError:
        raise
    except Exception as error:
        # Pillow's decoders raise errors of many kinds for bad data.
        raise NotAnImageError(_("This image is damaged or incomplete. Save or copy it again.")) from error


def _buffers(image: Image.Image) -> list[tuple[int, int]]:
    """The sizes that decoding will allocate. A TIFF's tile may be larger than its picture."""
    tags = getattr(image, "tag_v2", {})
    return [image.size, (tags.get(TiffImagePlugin.TILEWIDTH, 0), tags.get(TiffImagePlugin.TILELENGTH, 0))]


def _redrawn(image: Image.Image, side: int) -> Image.Image:
    image.draft(None, (side, side))
    image.load()
    # Cameras and editors write faulty EXIF data into sound pictures.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    profile, image = image.info.get("icc_profile"), _in_eight_bits(image)
    if image.mode not in ("L", "RGB", "RGBA", "CMYK") or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((side, side))
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    if profile:
        with suppress(ImageCms.PyCMSError):
            standard = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, BytesIO(profile), standard, outputMode=mode) or image
    return Image.frombytes(mode, image.size, image.convert(mode).tobytes())


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deeper greys to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    is_deep = image.mode.startswith("I;16")
    numbers = image.convert("I" if is_deep else "F")
    # Other depths have no fixed white.
    white = 65535 if is_deep else numbers.getextrema()[1]
    scale = 255 / white if isinstance(white, int | float) and white > 0 else 1
    grey = numbers.point(lambda value: value * scale).convert("L")
    grey.info.clear()
    return grey
