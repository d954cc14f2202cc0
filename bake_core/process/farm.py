"""Lighting tiles on a Dask cluster. Its workers run the same code as a local bake, so the pixels are the same."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import BakeError
from ..numeric.arrays import Array

_baker: dict[str, Any] = {}  # on a cluster's worker: the one for the latest bake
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


def bake_tiles(address: str, recipe: object, tiles: list[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """The values of each (texels, sizes) tile, in order. A lost worker's tiles are done again by the others."""
    with cluster(address) as client:
        # In a dictionary of its own, since Dask looks into tuples.
        name, [shared] = uuid.uuid4().hex, client.scatter([{"recipe": recipe}], broadcast=True, hash=False)
        for future in [client.submit(_bake_tile, name, shared, *tile, pure=False, retries=2) for tile in tiles]:
            yield future.result()


def _bake_tile(name: str, shared: dict[str, Any], texels: Array, size: Array) -> tuple[Array, Array]:
    from ..numeric.jit import use_own_cache

    use_own_cache()
    from ..numeric.pool import SerialPool
    from ..texels.layers import TileBaker
    from ..trace.library import embree_of_module
    from ..trace.tracer import Tracer

    with _lock:
        if name not in _baker:
            _baker.clear()
            _baker[name] = TileBaker(shared["recipe"], Tracer(shared["recipe"].scene, embree_of_module()))
        baker = _baker[name]
    return baker.bake(SerialPool(), texels, size)
