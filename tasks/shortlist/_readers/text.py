"""Text files, however they are compressed and encoded and whatever their line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shortlist._errors import InputError
from shortlist._readers import limits
from shortlist._readers.table import damage_reported

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_OPENERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3\xd0][\x80-\xbf]|[\xe2-\xe8][\x80-\xbf]{2}")


def _open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), open)(path, "rb")


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:200:2], start[1:200:2]
    for encoding, letters, zeros in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if 0 not in letters and zeros.count(0) > len(zeros) / 2:
            return encoding
    return None


def beginning(path: Path) -> str:
    """The start of any file as text, good enough to tell its format by."""
    with damage_reported(path, "a data file"), _open_bytes(path) as file:
        start = file.read(8192)
    text = start.removeprefix(codecs.BOM_UTF8).decode(_wide_encoding(start) or "latin-1", errors="replace")
    return re.sub(r"\r\n?", "\n", text) if "\0" not in text else text


class TextFile:
    """A text file whose encoding is settled once and that can be gone through several times."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.notes: list[str] = []
        with damage_reported(path, "text"):
            self.encoding = encoding or self._detect_encoding()

    def _detect_encoding(self) -> str:
        decoder = codecs.getincrementaldecoder("utf-8")()
        looks_like_utf8, unbroken = False, 0
        with _open_bytes(self.path) as file:
            data = file.read(2**20)
            if wide := _wide_encoding(data):
                return wide
            try:
                while data and b"\0" not in data:
                    looks_like_utf8 = looks_like_utf8 or (not data.isascii() and bool(_UTF8_CHARACTER.search(data)))
                    text = decoder.decode(data)
                    unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
                    limits.check_limit(self.path, unbroken, "characters in a line")
                    data = file.read(2**20)
                decoder.decode(b"", final=not data)
            except UnicodeDecodeError:
                if not looks_like_utf8:
                    self.notes.append(f"{self.path.name} is not UTF-8 and was read as Windows-1252 (see `encoding`).")
                    return "cp1252"
        return "utf-8"

    def chunks(self, size: int | None = None) -> Iterator[tuple[int, list[str]]]:
        """Lists of whole lines without their ends, each with the number of its first line."""
        number = 1
        with (
            damage_reported(self.path, "text"),
            io.TextIOWrapper(_open_bytes(self.path), self.encoding, errors="surrogateescape") as file,
        ):
            while text := file.read(size or limits.TEXT_CHUNK):
                if not text.endswith("\n"):
                    text += file.readline(limits.LIMITS["characters in a line"] + 1)
                if not text.isascii():
                    text = text.replace("\ufeff", "")  # also inside files that were put together with `cat`
                self._check(text, number)
                lines = text.removesuffix("\x1a").removesuffix("\n").split("\n")
                last = number + len(lines) - 1
                limits.check_limit(f"{self.path}, line {last}", len(lines[-1]), "characters in a line")
                yield number, lines
                number = last + 1

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, for reading a file's first few."""
        for first, lines in self.chunks(2**16):
            yield from enumerate(lines, first)

    def _check(self, text: str, first_line: int) -> None:
        if ("\0" in text or not text.isascii()) and (bad := re.search("[\0\ud800-\udfff]", text)):
            line = first_line + text.count("\n", 0, bad.start())
            raise InputError(
                f"{self.path}, line {line}: this is not {self.encoding} text. "
                "Name its encoding with the option `encoding`, or its format with `format`."
            )
