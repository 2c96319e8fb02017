import struct
import zlib

import pytest
from PIL import ExifTags, Image, ImageCms

from dynmodel.storage.images.decoding import MAX_JPEG_SCANS, NotAnImageError, decode
from tests.support.images import encoded, picture

SIZE = (40, 20)
RED, BLUE = (Image.new("RGB", SIZE, colour) for colour in ("red", "blue"))
NOISE = Image.effect_noise((200, 200), 64)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def png_claiming(width, height):
    content = picture()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def jpeg_claiming(width, height):
    content = picture("JPEG")
    start = content.index(b"\xff\xc0") + 5
    return content[:start] + struct.pack(">HH", height, width) + content[start + 4 :]


def jpeg_of_many_scans():
    content = encoded(RED, "JPEG", progressive=True)
    return content[:-2] + content[content.rindex(b"\xff\xda") : -2] * MAX_JPEG_SCANS + content[-2:]


def tiff_of_large_tiles():
    """Pillow writes no tiles, so two private tags are turned into their width and length."""
    content = encoded(RED, "TIFF", tiffinfo={65000: 16_000, 65001: 16_000})
    for private, tag in ((65000, 322), (65001, 323)):
        content = content.replace(struct.pack("<H", private), struct.pack("<H", tag), 1)
    return content


SOUND = {
    **{kind: (encoded(RED, kind), (255, 0, 0)) for kind in ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP")},
    "progressive": (encoded(RED, "JPEG", progressive=True), (255, 0, 0)),
    "CMYK": (encoded(RED.convert("CMYK"), "JPEG"), (255, 0, 0)),
    "16-bit": (encoded(Image.new("I;16", SIZE, 0x8000)), (127, 127, 127)),
    "16-bit, big-endian": (encoded(Image.new("I;16B", SIZE, 0x8080), "TIFF"), (127, 127, 127)),
    "floats": (encoded(Image.new("F", SIZE, 0.5), "TIFF"), (255, 255, 255)),
    "1-bit": (encoded(Image.new("1", SIZE, 1)), (255, 255, 255)),
    "alpha": (encoded(Image.new("RGBA", SIZE, (255, 0, 0, 128)), icc_profile=PROFILE), (255, 0, 0, 128)),
    "grey alpha": (encoded(Image.new("LA", SIZE, (255, 128))), (255, 255, 255, 128)),
    "transparent colour": (encoded(Image.new("P", SIZE, 0), "GIF", transparency=0), (0, 0, 0, 0)),
    "faulty profile": (encoded(RED, "JPEG", icc_profile=b"nonsense"), (255, 0, 0)),
    "faulty EXIF": (encoded(RED, exif=b"Exif\0\0nonsense"), (255, 0, 0)),
    **{
        f"animated {kind}": (encoded(RED, kind, save_all=True, append_images=[BLUE]), (255, 0, 0))
        for kind in ("GIF", "PNG")
    },
}
REFUSED = {
    "empty": (b"", "not an image"),
    "SVG": (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "not an image"),
    "PostScript": (encoded(RED, "EPS"), "not an image"),
    "text that starts like a BMP": (b"BMW parts, in order of price", "not an image"),
    "HEIC": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(40), "Save the picture as a JPEG"),
    "only a signature": (b"GIF89a<script>", "damaged"),
    **{f"truncated {kind}": (encoded(NOISE, kind)[:5000], "damaged") for kind in ("JPEG", "PNG", "GIF", "WEBP")},
    "many pixels": (png_claiming(5001, 5000), "25 megapixels"),
    "past Pillow's own limit": (png_claiming(20_000, 20_000), "25 megapixels"),
    "a long side": (png_claiming(1, 30_001), "30,000 pixels"),
    "a large JPEG": (jpeg_claiming(8000, 7000), "52 megapixels"),
    "large tiles": (tiff_of_large_tiles(), "too large"),
    "many scans": (jpeg_of_many_scans(), "more than 50 scans"),
}


@pytest.mark.parametrize("name", SOUND)
def test_an_image_keeps_its_colours_and_nothing_else(name):
    content, colour = SOUND[name]
    image = decode(content, 20)
    assert (image.size, image.info) == ((20, 10), {})
    assert image.getpixel((5, 5)) == pytest.approx(colour, abs=4)


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    content, words = REFUSED[name]
    with pytest.raises(NotAnImageError, match=words):
        decode(content, 20)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_taken_sideways_is_turned_upright(kind):
    photo, exif = RED.copy(), Image.Exif()
    photo.paste("blue", (0, 0, 20, 20))
    exif[ExifTags.Base.Orientation] = 6
    image = decode(encoded(photo, kind, exif=exif), 40)
    assert image.size == (20, 40)
    assert image.getpixel((10, 5)) == pytest.approx((0, 0, 255), abs=8)
