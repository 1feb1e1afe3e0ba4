"""Keeps compiled code on disk. A damaged, full or contended cache costs only a compilation.

Numba's own cache has an index that points to numbered files, so two processes that save at once can
file one's code under the other's signature. Here each entry is one file, which is named after its
key, carries its own checksum, and appears whole or not at all.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from ...errors import UserError
from ...files import replacing
from . import features

_FOLDER = Path(__file__).parent
_SOURCES = [*sorted(_FOLDER.glob("*.py")), _FOLDER.parent / "plan.py"]
# Numba's key covers neither the files that a function calls into, nor most of its settings.
_CONTEXT = f"{numba.__version__} {features.VECTOR_BYTES} {features.SETTINGS}".encode()
FINGERPRINT = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES)) + _CONTEXT).hexdigest()
CHECKSUM_BYTES = 32


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


class Entries:
    """This class holds one function's entries, in the place of Numba's index."""

    def __init__(self, folder: str, function: str) -> None:
        self.folder = Path(folder)
        self.function = function

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(f"{FINGERPRINT} {key}".encode()).hexdigest()[:24]
        return self.folder / f"{self.function}.{digest}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            content = stored[CHECKSUM_BYTES:]
            if stored[:CHECKSUM_BYTES] == _checksum(content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        content = serialize.dumps(compiled)
        with replacing(self._path(key)) as draft:
            draft.write_bytes(_checksum(content) + content)


class SharedFolder(caching.UserProvidedCacheLocator):
    """All copies of the package share NUMBA_CACHE_DIR, because their sources are in each key."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return ""


class Storage(caching.CompileResultCacheImpl):
    _locator_classes = [SharedFolder, caching.InTreeCacheLocator, caching.UserWideCacheLocator]


class Cache(caching.FunctionCache):
    _impl_class = Storage

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = Entries(self.cache_path, self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, UserError):  # The disk may be full.
            super().save_overload(signature, compiled)
