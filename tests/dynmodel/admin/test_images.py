import re
from io import BytesIO, StringIO
from zipfile import ZipFile

import pytest
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from PIL import ExifTags, Image

from dynmodel.errors import InvalidArgumentError
from dynmodel.host import get_entity_class, save_record
from dynmodel.publishing.purging import purge
from dynmodel.records import Records
from dynmodel.storage.files import delete_upload, thumbnails_folder, uploads_folder
from dynmodel.storage.images import thumbnails
from tests.support.forms import Form
from tests.support.images import encoded, picture
from tests.support.model import change, publish_yaml, records, remove, update

MODEL = """
entities:
  - name: Item
    attributes:
      - {name: name, type: string}
      - {name: secret, type: boolean, required: true, default: false}
      - {name: photo, type: file, accept: image}
      - {name: scan, type: file, accept: image, permissions: {view: [Managers]}}
      - {name: paper, type: file}
    permissions: {view: [Managers, {group: Clerks, where: not secret}]}
"""


def upload(content=None, name="photo.png"):
    return SimpleUploadedFile(name, picture() if content is None else content, "image/png")


def files_in(folder):
    return [each for each in folder.rglob("*") if each.is_file()]


def image_url(key, attribute="photo", size="thumbnail"):
    return f"/admin/dyn/item/{key}/images/{attribute}/{size}/"


@pytest.fixture
def items(root, client):
    publish_yaml(MODEL)
    client.force_login(root)
    return Records("Item")


def test_every_way_of_storing_a_file_checks_that_it_is_an_image(items, client):
    items.create({"paper": upload(b"words", "notes.txt")})
    item_class, paper = get_entity_class("Item"), records("Item").get().paper

    form = Form(client, "dyn/item/add/").send(name="Typed", photo=upload(b"<svg/>"))
    assert (form.saved, form.inputs["name"], "This file is not an image" in form.text) == (False, ["Typed"], True)
    answer = client.post("/api/v1/data/Item/", {"photo": upload(b"<svg/>")})
    assert (answer.status_code, "not an image" in answer.text) == (400, True)
    for file in (upload(b"<svg/>"), ContentFile("text", "photo.png"), paper):
        with pytest.raises(InvalidArgumentError, match="not an image"):
            items.update(1, {"photo": file})
    for store in (
        lambda: save_record(item_class(photo=upload(b"<svg/>"))),
        item_class(photo=upload(b"<svg/>")).save,
        item_class(photo=upload(b"<svg/>")).full_clean,
        lambda: item_class.objects.bulk_create([item_class(photo=upload(b"<svg/>"))]),
        lambda: item_class().photo.save("photo.png", BytesIO(b"<svg/>")),
    ):
        with pytest.raises(ValidationError, match="not an image"):
            store()
    assert (records("Item").count(), len(files_in(uploads_folder()))) == (1, 1)

    assert form.send(photo=upload()).saved
    assert client.post("/api/v1/data/Item/", {"photo": upload()}).status_code == 201
    items.create({"photo": upload(name="no extension")})
    item_class(photo=upload()).save()
    item_class().photo.save("photo.png", BytesIO(picture()))
    stored = [each for each in files_in(uploads_folder()) if each.name != "notes.txt"]
    assert [each.read_bytes() for each in stored] == [picture()] * 5


def test_only_new_copies_are_shown_and_only_to_those_who_may_download(items, client, make_user):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "Private words"
    photo = encoded(Image.new("RGB", (2000, 1000), "red"), "JPEG", exif=exif) + b"<script>"
    items.create({"photo": upload(photo, '"<b>.jpg'), "scan": upload(), "paper": upload()})
    items.create({"secret": True, "photo": upload()})

    assert f'src="{image_url(1)}?v=' in (page := client.get("/admin/dyn/item/").text)
    assert 'alt="&quot;&lt;b&gt;.jpg"' in page
    form = client.get("/admin/dyn/item/1/change/").text
    assert (form.count('class="value-preview"'), form.count('accept="image/jpeg,')) == (2, 2)
    for size, pixels in (("thumbnail", (80, 160)), ("preview", (480, 960))):
        answer = client.get(image_url(1, size=size))
        copy = Image.open(BytesIO(answer.content))
        assert (copy.format, copy.size, dict(copy.getexif())) == ("WEBP", pixels, {})
        assert not re.search(rb"Private words|<script>", answer.content)
    assert (answer["Content-Type"], answer["X-Content-Type-Options"]) == ("image/webp", "nosniff")
    assert (answer["Cache-Control"], "sandbox" in answer["Content-Security-Policy"]) == ("private, no-cache", True)
    tag = client.get(image_url(2))["ETag"]
    assert client.get(image_url(2), headers={"If-None-Match": tag}).status_code == 304
    assert client.get(image_url(1), headers={"If-None-Match": tag}).status_code == 200
    for missing in (image_url(1, "paper"), image_url(1, size="refused"), image_url(2, "scan"), image_url(10**30)):
        assert client.get(missing).status_code == 404

    client.force_login(make_user("clerk", groups=["Clerks"]))
    assert client.get("/admin/dyn/item/1/change/").text.count('class="value-preview"') == 1
    asked = (image_url(1), image_url(1, "scan"), image_url(2))
    assert [client.get(each, headers={"If-None-Match": tag}).status_code for each in asked] == [200, 404, 404]
    client.force_login(make_user("stranger"))
    assert client.get(image_url(1)).status_code == 403
    client.logout()
    assert client.get(image_url(1)).status_code == 302


def test_older_files_stay_and_copies_go_with_their_file(items, client, tmp_path, monkeypatch):
    for content in (b"words", picture()[:100], picture(), picture(), picture()):
        items.create({"paper": upload(content)})
    change(update("Item", "paper", accept="image"), remove("Item", "photo"), confirm=True)

    assert [client.get(image_url(key, "paper")).status_code for key in (1, 2, 3, 4)] == [404, 404, 200, 200]
    page = client.get("/admin/dyn/item/?columns=id,paper").text
    assert (page.count("value-thumbnail"), page.count(">photo.png</a>")) == (3, 2)
    assert Form(client, "dyn/item/1/change/").send(name="Still saves").saved
    save_record(records("Item").get(pk=1))

    call_command("dynmodel_backup", str(tmp_path / "backup.zip"), stdout=StringIO())
    with ZipFile(tmp_path / "backup.zip") as backup:
        assert [name.rpartition("/")[2] for name in backup.namelist() if "uploads/" in name] == ["photo.png"] * 5
        assert not any("thumbnail" in name for name in backup.namelist())
    assert len(files_in(thumbnails_folder())) == 5
    items.erase(3)
    assert len(files_in(thumbnails_folder())) == 3

    last, decode = records("Item").get(pk=5).paper, thumbnails.decode
    with monkeypatch.context() as patch:
        # The file is erased while its copies are being made.
        patch.setattr(thumbnails, "decode", lambda *given: delete_upload(last.name[:32]) or decode(*given))
        thumbnails.small_copy(last, "preview")
    assert len(files_in(thumbnails_folder())) == 3

    change(remove("Item", "paper"), confirm=True)
    purge(True)
    assert list(thumbnails_folder().iterdir()) == []
