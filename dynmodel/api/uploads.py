"""A record sent as a multipart form, which is how files are uploaded."""

from collections.abc import Mapping
from typing import IO, Any

from django.core.exceptions import TooManyFilesSent
from rest_framework.parsers import MultiPartParser

from dynmodel.errors import TooLargeError
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.storage.files import MAX_FILE_BYTES


class UploadParser(MultiPartParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        length = (parser_context or {})["request"].META.get("CONTENT_LENGTH", "")
        try:
            if length.isdecimal() and int(length) > MAX_FILE_BYTES + MAX_BODY_BYTES:
                raise TooManyFilesSent
            return super().parse(stream, media_type, parser_context)
        except TooManyFilesSent:
            raise TooLargeError(
                f"One request may upload {MAX_FILE_BYTES:,} bytes at most, in up to 100 files."
            ) from None
