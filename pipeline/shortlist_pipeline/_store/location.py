"""A file or folder on any file system that fsspec knows."""

import os
import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec.core import split_protocol, url_to_fs

from shortlist._errors import InputError

# Listings must not be cached: other processes write while this one looks.
REMOTE_OPTIONS = {"use_listings_cache": False}


class Location:
    """An absolute path or a URL. It holds no connection and no secret, so it can be sent to workers."""

    def __init__(self, url: "str | os.PathLike[str] | Location") -> None:
        text = str(url) if isinstance(url, Location) else os.fspath(url)
        protocol, path = split_protocol(text)
        self.is_local = protocol in (None, "file", "local")
        self.url = os.path.normpath(Path(path).expanduser().absolute()) if self.is_local else text.rstrip("/")

    def __str__(self) -> str:
        return self.url

    def __repr__(self) -> str:
        return f"Location({self.url!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.url == other.url

    def __hash__(self) -> int:
        return hash(self.url)

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def resolve(self) -> tuple[Any, str]:
        """The fsspec file system, and the path within it."""
        try:
            return url_to_fs(self.url, **({} if self.is_local else REMOTE_OPTIONS))
        except ImportError as error:
            remedy = 'In the checkout, run: pip install ".[s3]"' if self.url.startswith("s3") else str(error)
            raise InputError(f"{self}: the package that reads such addresses is not installed. {remedy}") from None
        except ValueError as error:
            raise InputError(f"{self}: {error}.") from None

    def exists(self) -> bool:
        fs, path = self.resolve()
        return fs.exists(path)

    def is_file(self) -> bool:
        fs, path = self.resolve()
        return fs.isfile(path)

    def names(self) -> list[str]:
        """What is directly in this folder, sorted; nothing if there is no such folder."""
        fs, path = self.resolve()
        try:
            found = [entry.rstrip("/") for entry in fs.ls(path, detail=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted({entry.rpartition("/")[2] for entry in found if entry.strip("/") != path.strip("/")})

    def read_bytes(self) -> bytes:
        fs, path = self.resolve()
        return fs.cat_file(path)

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes | Exception]:
        """For each (name, start, stop), those bytes of the file in this folder, or the error that reading gave."""
        if not ranges:
            return []
        fs, path = self.resolve()
        names, starts, stops = zip(*ranges, strict=True)
        return fs.cat_ranges([f"{path}/{name}" for name in names], list(starts), list(stops), on_error="return")

    def write_bytes(self, content: bytes | Iterable[bytes]) -> None:
        """Write all or nothing: no reader sees a part of the file."""
        pieces = [content] if isinstance(content, bytes) else content
        if not self.is_local:
            fs, path = self.resolve()
            fs.pipe_file(path, b"".join(pieces))
            return
        target = Path(self.url)
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with temporary.open("wb") as file:
                file.writelines(pieces)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)

    def create(self, content: bytes) -> bool:
        """Write the file unless it exists, and tell whether this call was the one that wrote it."""
        try:
            if self.is_local:
                Path(self.url).parent.mkdir(parents=True, exist_ok=True)
                with Path(self.url).open("xb") as file:
                    file.write(content)
            else:
                fs, path = self.resolve()
                fs.pipe_file(path, content, mode="create")
        except FileExistsError:
            return False
        return True

    def remove(self) -> None:
        """Remove the file, or the folder and all in it, if it is there."""
        fs, path = self.resolve()
        with suppress(FileNotFoundError):
            fs.rm(path, recursive=True)

    def move_to(self, target: "Location") -> None:
        """Rename within one file system. The target must not exist."""
        if self.is_local:
            shutil.move(self.url, target.url)
        else:
            fs, path = self.resolve()
            fs.mv(path, target.resolve()[1], recursive=True)
