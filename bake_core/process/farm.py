"""Lighting tiles on a Dask cluster. Its workers run the same code as a local bake, so the pixels are the same."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import BakeError
from ..numeric.arrays import Records

_levels: dict[str, Any] = {}  # on a cluster's worker: the one for the latest bake
_lock = threading.Lock()


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """A Dask client. Its TLS settings are those of Dask's own configuration."""
    try:
        import distributed
    except ImportError as error:
        raise BakeError('--scheduler needs Dask. Install Lumel with its extra: pip install ".[farm]"') from error
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise BakeError(f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError as error:
            raise BakeError(f"The scheduler has no workers. Start one with: dask worker {address}") from error
        try:
            yield client
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise BakeError(f"The cluster lost the work ({error}). See its workers' logs.") from error


def light_tiles_on(
    address: str, level: Any, tiles: list[Callable[[], Records]], keep: Callable[[Records, Any], None]
) -> None:
    """A `TileRunner`, once it has the address. A lost worker's tiles are done again by the others."""
    with cluster(address) as client:
        # In a dictionary of its own, since Dask looks into tuples.
        name, [shared] = uuid.uuid4().hex, client.scatter([{"level": level.portable()}], broadcast=True, hash=False)
        listed = [texels for tile in tiles if len(texels := tile())]
        futures = [client.submit(_light_tile, name, shared, texels, pure=False, retries=2) for texels in listed]
        level.pool.collect(map(keep, listed, (future.result() for future in futures)), len(listed), share=1)


def _light_tile(name: str, shared: dict[str, Any], texels: Records) -> Any:
    from ..numeric.jit import use_own_cache

    use_own_cache()
    from ..level import Level
    from ..trace.library import embree_of_module

    with _lock:
        if name not in _levels:
            _levels.clear()
            _levels[name] = Level.from_portable(shared["level"], embree_of_module())
        level: Level = _levels[name]
    return level.light_tile(texels)
