"""Results on disk, by key. A cache that cannot be read or written only costs time."""

import contextlib
import os
import re
import zlib
from pathlib import Path

import platformdirs

from harness.errors import InputError
from harness.files import replacing

_OWN_FILE = re.compile(r"[0-9a-f]{32}|\.[0-9a-f]{32}\.partial")


def cache_folder() -> Path:
    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("forecast-harness"))


class Cache:
    """With no folder it keeps nothing. `problem` is the last reason that a write failed."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder and folder / "tasks"
        self.problem: str | None = None

    def get(self, key: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            with (self.folder / key).open("rb", buffering=0) as file:
                checksum, content = file.read(4), file.read()
        except OSError:
            return None
        return content if checksum == _checksum(key, content) else None

    def put(self, key: str, content: bytes) -> None:
        if self.folder is None:
            return
        try:
            # Entries are pickles, so nobody else may write here.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self.folder / key) as temporary, temporary.open("wb") as file:
                file.write(_checksum(key, content))
                file.write(content)
        except OSError as error:
            self.problem = f"The cache {self.folder} could not be written: {error.strerror}."

    def usage(self) -> tuple[int, int]:
        """The number of entries, and their bytes."""
        sizes = self._sizes()
        return len(sizes), sum(sizes.values())

    def clear(self) -> tuple[int, int]:
        """Delete every entry, and return what `usage` was."""
        sizes = self._sizes()
        try:
            for path in sizes:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot be deleted: {error.strerror}.") from error
        return len(sizes), sum(sizes.values())

    def _sizes(self) -> dict[Path, int]:
        """The cache's own files, and nothing else that a user may keep in the folder."""
        sizes = {}
        for path in self.folder.glob("*") if self.folder else ():
            if _OWN_FILE.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):  # Another run has just renamed it.
                    sizes[path] = path.stat().st_size
        return sizes


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)
