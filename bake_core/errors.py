"""What a bake tells the user when it cannot do as asked."""

from typing import NamedTuple


class BakeError(Exception):
    """A bake that cannot go on. The message names the cause and the remedy."""


class Notice(NamedTuple):
    """A warning about one object, or about the scene when `object` is empty."""

    object: str
    message: str

    def __str__(self) -> str:
        return f"{self.object}: {self.message}" if self.object else self.message
