"""What must wait for the last block of a map, kept in a file that vanishes with the process."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from changekit.errors import OutputError
from changekit.support.files import PathLike


def pack(value: Any) -> bytes:
    """For a `Spool`. The workers can do this, and `unpack`, side by side."""
    from numcodecs import lz4  # a plain map need not wait for it

    return lz4.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def unpack(packed: bytes) -> Any:
    from numcodecs import lz4

    return pickle.loads(lz4.decompress(packed))


class Spool(Sequence[bytes]):
    """Packed values in the order of their coming, on the disk of an output if there is one."""

    def __init__(self, output: PathLike | None) -> None:
        self._folder = Path(output).parent if output else tempfile.gettempdir()
        self._edges = [0]

    def __enter__(self) -> "Spool":
        with self._disk():
            self._file = tempfile.TemporaryFile(dir=self._folder)
        return self

    def __exit__(self, *failure: object) -> None:
        with self._disk():
            self._file.close()

    def add(self, packed: bytes) -> None:
        with self._disk():
            self._edges.append(self._edges[-1] + self._file.write(packed))
            self._file.flush()

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, at: Any) -> Any:
        """From one thread, and only once all have been added."""
        start, stop = self._edges[at], self._edges[at + 1]
        self._file.seek(start)
        return self._file.read(stop - start)

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError("no-room-for-patches", self._folder, cause=error.strerror) from error
