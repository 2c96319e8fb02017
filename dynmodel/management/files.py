import codecs
import sys
from pathlib import Path
from typing import IO

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.yaml_tree import MAX_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text_file(file: str) -> str:
    """A YAML file named on the command line: UTF-8, or what its byte order mark says. `-` is standard input."""
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            return read_text(stream, file)
    except OSError as error:
        raise InvalidArgumentError(f"{file} cannot be read: {error.strerror}.") from None


def read_text(stream: IO[bytes], file: str) -> str:
    """As `read_text_file`, for a file that is open, such as an upload. `file` names it in a refusal."""
    # Enough for the largest document in the widest encoding.
    content = stream.read(MAX_BYTES * 4 + 5)
    if len(content) > MAX_BYTES * 4 + 4:
        raise TooLargeError(f"{file} may have {MAX_BYTES:,} bytes at most.")
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), "utf-8-sig")
    try:
        text = content.decode(encoding)
        if "\0" in text:
            raise UnicodeDecodeError(encoding, content, content.index(0), 0, "")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidArgumentError(
            f"{file} is not UTF-8 text, from line {line} on. Save it with that encoding."
        ) from None
    return text
