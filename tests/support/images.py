from io import BytesIO

from PIL import Image


def encoded(image, kind="PNG", **options):
    image.save(content := BytesIO(), kind, **options)
    return content.getvalue()


def picture(kind="PNG", size=(400, 200), colour="red"):
    return encoded(Image.new("RGB", size, colour), kind)
