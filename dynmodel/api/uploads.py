"""Multipart forms, which is how files are uploaded."""

from collections.abc import Mapping
from typing import IO, Any

from django.core.exceptions import TooManyFilesSent
from rest_framework.parsers import MultiPartParser

from dynmodel.errors import TooLargeError
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.storage.files import MAX_FILE_BYTES
from dynmodel.transfer.limits import MAX_IMPORT_BYTES, too_large


class UploadParser(MultiPartParser):
    @property
    def max_bytes(self) -> int:
        return MAX_FILE_BYTES

    def refusal(self) -> TooLargeError:
        return TooLargeError(f"One request may upload {MAX_FILE_BYTES // 10**6} MB at most, in up to 100 files.")

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        length = (parser_context or {})["request"].META.get("CONTENT_LENGTH", "")
        if length.isdecimal() and int(length) > self.max_bytes + MAX_BODY_BYTES:
            raise self.refusal()
        try:
            return super().parse(stream, media_type, parser_context)
        except TooManyFilesSent:
            raise self.refusal() from None


class ImportParser(UploadParser):
    @property
    def max_bytes(self) -> int:
        return MAX_IMPORT_BYTES

    def refusal(self) -> TooLargeError:
        return too_large()
