"""Messages between Blender and the worker, as numbered files in a private folder.

Files can be polled without threads or blocking on every platform, which pipes cannot.
"""

import pickle
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_CORE = "bake_core."


class _Unpickler(pickle.Unpickler):
    """Blender and the worker import this package under different names."""

    def find_class(self, module: str, name: str) -> Any:
        if _CORE in module:
            module = __name__.rpartition(_CORE)[0] + _CORE + module.rpartition(_CORE)[2]
        return super().find_class(module, name)


class Mailbox:
    """One direction. One process sends, and one receives."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name, self._count = folder, name, 0
        self._sending = threading.Lock()

    @property
    def _next(self) -> Path:
        return self._folder / f"{self._name}-{self._count}"

    def send(self, message: object) -> None:
        with self._sending:
            draft = self._next.with_suffix(".draft")
            try:
                with draft.open("wb") as file:
                    pickle.dump(message, file, protocol=5)
                draft.replace(self._next)
            finally:
                draft.unlink(missing_ok=True)
            self._count += 1

    def has_mail(self) -> bool:
        return self._next.exists()

    def receive(self) -> Iterator[Any]:
        """The messages that have arrived."""
        while self.has_mail():
            with self._next.open("rb") as file:
                message = _Unpickler(file).load()
            self._next.unlink()
            self._count += 1
            yield message
