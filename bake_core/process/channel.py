"""Messages between Blender and the worker, over a pipe of the standard library."""

import io
import pickle
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_CORE = "bake_core."
_CHUNK = 1 << 20  # bytes; a connection reads a long message slowly


class _Unpickler(pickle.Unpickler):
    """Blender and the worker import this package under different names."""

    def find_class(self, module: str, name: str) -> Any:
        if _CORE in module:
            module = __name__.rpartition(_CORE)[0] + _CORE + module.rpartition(_CORE)[2]
        return super().find_class(module, name)


class Channel:
    """One end. Both methods raise EOFError or OSError once the other end has closed."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def send(self, message: object) -> None:
        data = pickle.dumps(message, protocol=5)
        for start in range(0, len(data) + 1, _CHUNK):
            self.connection.send_bytes(data, start, min(_CHUNK, len(data) - start))

    def receive(self) -> Any:
        """Waits for a message, which ends with a chunk that is not full."""
        data = io.BytesIO()
        while data.write(self.connection.recv_bytes()) == _CHUNK:
            pass
        data.seek(0)
        return _Unpickler(data).load()


class Inbox:
    """Reads a channel on a thread of its own, so that the sender never waits."""

    def __init__(self, channel: Channel, on_close: Callable[[], object]) -> None:
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(channel, on_close), daemon=True).start()

    def _read(self, channel: Channel, on_close: Callable[[], object]) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    self._messages.put(channel.receive())
        finally:
            on_close()

    def has_mail(self) -> bool:
        return not self._messages.empty()

    def wait(self) -> list[Any]:
        """All that has arrived, once anything has."""
        messages = [self._messages.get()]
        while self.has_mail():
            messages.append(self._messages.get())
        return messages
