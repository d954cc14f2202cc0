"""What a bake tells the user when it cannot do as asked."""

import traceback
from typing import NamedTuple


class BakeError(Exception):
    """A bake that cannot go on. The message names the cause and the remedy."""

    @classmethod
    def unexpected(cls) -> "BakeError":
        """For the exception that is being handled."""
        return cls(f"Lumel has a fault. Please report it with this text:\n{traceback.format_exc()}")


class Notice(NamedTuple):
    """A warning about one object, or about the scene when `object` is empty."""

    object: str
    message: str

    def __str__(self) -> str:
        return f"{self.object}: {self.message}" if self.object else self.message
