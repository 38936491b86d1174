"""Run shards on a Dask cluster."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import torch

from .network import Network
from .run import Shard

if TYPE_CHECKING:
    from distributed import Client, Future


def run_on(client: Client, shards: Iterable[Shard]) -> Iterator[Network]:
    """Yield the shards' results in order, with about two shards per worker thread under way.

    A shard travels inside its task and not by ``scatter``, so the scheduler can replace a worker that dies.
    """
    pending: deque[Future] = deque()
    try:
        for shard in shards:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                pending.append(client.submit(_run, shard, pure=False))
            while len(pending) > 2 * max(sum(client.nthreads().values()), 1):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        client.cancel(list(pending))


def _run(shard: Shard) -> Network:
    from distributed import get_worker

    if get_worker().nanny:  # a process of its own, whose cores Dask already shares among tasks
        torch.set_num_threads(1)
    return shard.run()
