"""Lighting tiles on a Dask cluster. Its workers run the same code as a local bake, so the pixels are the same."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..errors import BakeError
from ..numeric.code_cache import code_digest, with_sound_cache

if TYPE_CHECKING:  # NumPy would delay the start of the worker
    from ..numeric.arrays import Records

_PATIENCE = 20  # seconds without a worker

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
        _await_worker(client)
        others = [name for name, code in client.run(own_code).items() if code != own_code()]
        if others:
            raise BakeError(
                f"The worker {others[0]} has other code than this Lumel. Install the same on every machine."
            )
        try:
            yield client
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise BakeError(f"The cluster lost the work ({error}). See its workers' logs.") from error


def own_code() -> str:
    return code_digest("bake_core", "operators")


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError as error:
        address = client.scheduler.address
        raise BakeError(f"The scheduler has no workers, or none left. Start one with: dask worker {address}") from error


def when_done(client: Any, future: Any) -> Any:
    """The future. Dask itself would wait for ever once the last worker has died."""
    while not future.done():
        try:
            future.exception(timeout=2)
        except TimeoutError:
            _await_worker(client)
    return future


def check_code(code: str) -> None:
    """On a worker, which may have joined since the cluster was checked."""
    if code != own_code():
        raise BakeError("A worker has other code than this Lumel. Install the same on every machine.")


def light_tiles_on(
    address: str, level: Any, tiles: list[Callable[[], "Records"]], keep: Callable[["Records", Any], None]
) -> None:
    """A `TileRunner`, once it has the address. A lost worker's tiles are done again by the others."""
    with cluster(address) as client:
        # A task, which Dask can run again. Of scattered data it may keep one copy, and lose that with its worker.
        shared = client.submit(pickle.loads, pickle.dumps({"level": level.portable(), "code": own_code()}), pure=False)
        name = uuid.uuid4().hex
        listed = [texels for tile in tiles if len(texels := tile())]
        futures = [client.submit(_light_tile, name, shared, texels, pure=False, retries=2) for texels in listed]
        level.pool.collect(
            map(keep, listed, (when_done(client, future).result() for future in futures)), len(listed), share=1
        )


def _light_tile(name: str, shared: dict[str, Any], texels: "Records") -> Any:
    from ..numeric.jit import use_own_cache

    check_code(shared["code"])
    use_own_cache()
    from ..level import Level
    from ..trace.library import embree_of_module

    with _lock:
        if name not in _levels:
            _levels.clear()
            _levels[name] = Level.from_portable(shared["level"], embree_of_module())
        level: Level = _levels[name]
    return with_sound_cache(level.light_tile, texels)
