"""A file that is sent while it is being made."""

from collections.abc import AsyncIterator, Generator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from dynmodel.http.query_limits import without_time_limit


class _Pieces:
    def __init__(self, pieces: Generator[bytes, None, None]) -> None:
        # Made at once, so that a refusal is still a proper answer.
        with without_time_limit():
            self._first, self._rest = next(pieces, b""), pieces

    def close(self) -> None:
        self._rest.close()


class _ForWsgi(_Pieces):
    def __iter__(self) -> Iterator[bytes]:
        yield self._first
        yield from self._rest


class _ForAsgi(_Pieces):
    """Django would read a plain iterator to its end first. Each step runs in the request's own thread."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        piece: bytes | None = self._first
        while piece is not None:
            yield piece
            piece = await sync_to_async(lambda: next(self._rest, None))()


def download(
    request: HttpRequest, pieces: Generator[bytes, None, None], filename: str, content_type: str
) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": str(content_disposition_header(as_attachment=True, filename=filename)),
        "Cache-Control": "private, no-store",
    }
    content = _ForAsgi(pieces) if isinstance(request, ASGIRequest) else _ForWsgi(pieces)
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)
