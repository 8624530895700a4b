"""Byte and text streams, with transparent gzip decompression and encoding detection."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from hlgen_jax.core.errors import UserError

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 4 * 2**20
TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
NOT_UTF8 = "not UTF-8; save the file as UTF-8"
INVALID_ENCODING = (
    "not in the encoding that the file starts in; give --encoding, or save it as UTF-8"
)

# The size of the prefix from which a file's format and encoding are detected.
_HEAD_BYTES = 2**20
_WESTERN_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"
# More candidates, such as ISO 8859 or Mac Roman, would make detection of these less accurate.
_OTHER_CODE_PAGES = "cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 cp949 gb18030 big5hkscs"
# chardet reports at least this for Unicode and for a page's declared charset.
_CERTAIN_CONFIDENCE = 0.95
_OTHER_LATIN_CODE_PAGES = ("cp1250", "cp1254", "cp1257")
# chardet can distinguish Latin code pages with this count and fraction of accented letters.
_MIN_ACCENT_COUNT, _MIN_ACCENT_FRACTION = 20, 0.01
_ACCENTED_LETTER = re.compile("[À-ÿ]")
# Letters of another code page, decoded as cp1252: undefined bytes, and symbols inside words.
_IMPLAUSIBLE_CP1252 = re.compile(
    r"[\ufffdŸ¯]|[³¹¼¾ºª][^\W\d_]|[a-zà-ÿ][¿¹¾]|[a-zà-ÿ]{3}³|[£¥¼](?:[à-ÿ]|[a-zà-ÿ]{3})"
)
_NON_ASCII_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")
_UNDECODED = re.compile("[\udc80-\udcff]")


def get_uncompressed_name(path: Path) -> str:
    """Return the lower-case file name without `.gz`."""
    return path.name.lower().removesuffix(".gz")


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix, ignoring a final `.gz`."""
    return Path(get_uncompressed_name(path)).suffix


def is_archive(path: Path) -> bool:
    """Whether `path` has the suffix of a tar archive."""
    return get_format_suffix(path) in (".tgz", ".tar")


@contextmanager
def translate_read_errors(name: object) -> Iterator[None]:
    """Convert decompression and decoding errors to a `UserError` that includes `name`."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(
            f"{name} is not a gzip archive, or is truncated: download it again."
        ) from error
    except UnicodeError as error:
        raise UserError(f"{name} is truncated, or is {INVALID_ENCODING}.") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` in binary mode, decompressing it if its name ends in `.gz`."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with translate_read_errors(path), open_file(path, "rb") as stream:
        yield cast(IO[bytes], stream)


def peek_stream(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """Return the head of `stream`, and a buffered stream that still starts with that head."""
    buffered = io.BufferedReader(cast(io.RawIOBase, stream), _HEAD_BYTES)
    return buffered.peek(), buffered


def read_first_bytes(path: Path) -> bytes:
    """Return a file's first bytes after any BOM and whitespace, or b"" for a pipe."""
    if not path.is_file():
        return b""
    with open_bytes(path) as stream:
        return stream.read(512).removeprefix(b"\xef\xbb\xbf").lstrip()


def has_undecoded_bytes(text: str) -> bool:
    """Whether `text` has the surrogates that `TextStream` substitutes for undecodable bytes."""
    return not text.isascii() and bool(_UNDECODED.search(text))


def _select_encodings(head: bytes) -> list[str] | None:
    """Return chardet's candidate encodings, or None (all) if the file may declare a charset."""
    if b"charset" in head[:4096].lower():
        return None
    as_utf8 = head.decode(errors="replace")
    non_ascii_count = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    # chardet would misdetect UTF-8 with a few invalid bytes as an arbitrary code page.
    if 2 * as_utf8.count("\ufffd") <= non_ascii_count:
        return _WESTERN_ENCODINGS.split()
    return f"{_WESTERN_ENCODINGS} {_OTHER_CODE_PAGES}".split()


def _should_prefer_cp1252(head: bytes) -> bool:
    """Whether `head` is plausible as cp1252, with too few accents to show another code page."""
    text = head.decode("cp1252", "replace")
    min_accent_count = max(_MIN_ACCENT_COUNT, _MIN_ACCENT_FRACTION * len(text))
    has_few_accents = len(_ACCENTED_LETTER.findall(text)) < min_accent_count
    return has_few_accents and not _IMPLAUSIBLE_CP1252.search(text)


@lru_cache(64)  # A corpus is read more than once.
def _warn_of_encoding(name: str, encoding: str, example: str) -> None:
    log.warning(
        "%s is not UTF-8 and is read as %s, which gives %r. If that is wrong, pass --encoding.",
        name,
        encoding,
        example,
    )


class TextStream:
    """A byte stream decoded as text. `head` is a decoded prefix that has not been consumed."""

    def __init__(self, stream: IO[bytes], name: str, encoding: str = "") -> None:
        import chardet

        head, stream = peek_stream(stream)
        self.name = name
        self._code_page = ""
        if not encoding:
            detected = chardet.detect(
                head,
                max_bytes=_HEAD_BYTES,
                include_encodings=_select_encodings(head),
                prefer_superset=True,
                compat_names=False,
            )
            encoding = detected["encoding"] or "utf-8"
            is_certain = detected["confidence"] >= _CERTAIN_CONFIDENCE and not head.isascii()
            if not (is_certain or encoding.startswith("utf")):
                import ftfy.bad_codecs  # noqa: F401

                if encoding in _OTHER_LATIN_CODE_PAGES and _should_prefer_cp1252(head):
                    encoding = "cp1252"
                # These codecs keep the bytes that a code page lacks, which ftfy needs.
                self._code_page = encoding
                encoding = encoding.replace("cp125", "sloppy-cp125")
        # In a file that has LF line endings, a lone CR does not end a record.
        newline = "\n" if b"\n" in head else ""
        try:
            self._text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline=newline)
        except LookupError as error:
            raise UserError(f"No encoding {encoding}: give one such as cp1250.") from error
        self.head = head.decode(encoding, "replace").lstrip("\ufeff")
        self.is_head_complete = len(head) < _HEAD_BYTES
        self._has_started = False
        self._has_warned = False

    def _repair_utf8(self, text: str) -> str:
        """Restore UTF-8 that follows an ASCII head or an invalid byte. Warn of other text."""
        import ftfy

        repaired = ftfy.fix_encoding(text)
        if repaired == text and not self._has_warned and (word := _NON_ASCII_WORD.search(text)):
            self._has_warned = True
            _warn_of_encoding(self.name, self._code_page, word[0])
        return repaired

    def _clean_text(self, text: str) -> str:
        if self._code_page and not text.isascii():
            text = self._repair_utf8(text)
        if self._has_started or not text:
            return text
        self._has_started = True
        return text.lstrip("\ufeff")

    def read(self, size: int) -> str:
        """Return up to `size` characters."""
        return self._clean_text(self._text.read(size))

    def read_raw_lines(self) -> Iterator[str]:
        """Yield lines with their endings, which may be LF, CR or CRLF."""
        self._text.reconfigure(newline="")
        return map(self._clean_text, iter(lambda: self._text.readline(16 * MAX_RECORD_BYTES), ""))

    def read_lines(self) -> Iterator[tuple[str, str | None]]:
        """Yield `(line, None)` without the line ending, or `("", error)` for an unreadable line."""
        while line := self._text.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES:
                while line and not line.endswith(("\n", "\r")):
                    line = self._text.readline(MAX_RECORD_BYTES)
                yield "", TOO_LARGE
            else:
                line = self._clean_text(line).rstrip("\r\n")
                yield ("", INVALID_ENCODING) if has_undecoded_bytes(line) else (line, None)


def read_file_lines(path: Path, encoding: str = "") -> Iterator[tuple[str, str | None]]:
    """Yield the result of `TextStream.read_lines` for the file `path`."""
    with open_bytes(path) as stream:
        yield from TextStream(stream, path.name, encoding).read_lines()
