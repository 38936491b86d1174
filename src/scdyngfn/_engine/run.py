"""One fit of the engine: read the cells, train the sampler, then sample batch by batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import torch

from ..models._base import Likelihood, Model, Options
from ..priors._config import Sparse
from ..priors._set_prior import SetPrior
from ..samplers._base import Sampler, Size, Trained
from .data import Dataset, spread
from .empirical_prior import learn_prior
from .network import Network
from .reward import Reward
from .summary import Nodes, summarize

_N_TRAINING_TARGETS = 128
_CPU_BATCH_VALUES = 2**22  # larger tensors are mapped afresh on every allocation, which is slow
_GPU_BYTES_PER_VALUE = 256
_BATCHES_PER_SHARD = 16


class Task(NamedTuple):
    """Targets that are fitted on the same cells."""

    data: Dataset
    edge_table: np.ndarray  # [target, candidate], as for SetPrior
    nodes: Nodes


@dataclass(frozen=True)
class Shard:
    """A run of batches that needs nothing else, so it can be sent to a worker or skipped on resuming."""

    likelihood: Likelihood
    edge_table: np.ndarray
    nodes: Nodes
    trained: Trained
    prior: tuple[float, float]
    max_parents: int
    n_samples: int
    batch_size: int
    seed: tuple[int, ...]
    device: torch.device

    @torch.no_grad()
    def run(self, advance: Callable[[int], object] = int) -> Network:
        """Sample every target, telling `advance` how many each batch held."""
        parts = []
        for start in range(0, len(self.edge_table), self.batch_size):
            batch = np.arange(start, min(start + self.batch_size, len(self.edge_table)))
            generator = _generator(self.device, *self.seed, start)
            table = torch.as_tensor(self.edge_table[batch], device=self.device)
            scorer = self.likelihood.select(batch).scorer(self.device)
            reward = Reward(scorer, SetPrior(table, self.max_parents, *self.prior))
            draws = self.trained.sample(reward, ceil(self.n_samples / reward.n_bags), generator)
            parts.append(summarize(reward, draws, self.n_samples, self.max_parents, self.nodes.select(batch), generator))
            advance(len(batch))
        return Network.join(parts)


def _generator(device: torch.device, *seed: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))


@dataclass
class Engine:
    """Fits tasks one after another, with one trained sampler for all of them."""

    model: Model
    sampler: Sampler
    prior: Sparse
    options: Options
    n_samples: int
    device: torch.device
    trained: Trained | None = None

    def size(self, task: Task, n_bags: int) -> Size:
        """Check that the sampler can take the task."""
        free = int(((task.edge_table != 0) & (task.edge_table != 1)).sum(1).max())
        size = Size(task.data.n_targets, free, min(self.options.max_parents, free), n_bags, self.n_samples)
        self.sampler.check(self.model, size)
        return size

    @torch.no_grad()
    def fit(
        self, task: Task, number: int, execute: Callable[[Iterable[Shard]], Iterator[Network]]
    ) -> Network:
        """Fit the task with the given `number`, running its shards through `execute`."""
        likelihood = self.model.bind(task.data, self.options)
        size = self.size(task, likelihood.n_bags)
        max_parents, seed = self.options.max_parents, (self.options.seed, number)

        sample = spread(size.n_targets, _N_TRAINING_TARGETS)
        scorer = likelihood.select(sample).scorer(self.device)
        table = torch.as_tensor(task.edge_table[sample], device=self.device)
        prior = learn_prior(
            scorer, table, max_parents, self.prior.expected_parents, getattr(self.prior, "probability", "auto")
        )
        if self.trained is None:
            reward = Reward(scorer, SetPrior(table, max_parents, *prior))
            self.trained = self.sampler.train(reward, _generator(self.device, *seed))

        budget = _CPU_BATCH_VALUES
        if self.device.type == "cuda":
            budget = torch.cuda.get_device_properties(self.device).total_memory // _GPU_BYTES_PER_VALUE
        batch_size = max(budget // self.sampler.values_per_target(size, task.data.n_candidates), 1)
        n_shards = ceil(size.n_targets / (batch_size * _BATCHES_PER_SHARD))
        whole = Shard(
            likelihood, task.edge_table, task.nodes, self.trained, prior, max_parents, self.n_samples, batch_size, seed, self.device
        )
        shards = (
            replace(
                whole,
                likelihood=likelihood.select(targets),
                edge_table=task.edge_table[targets],
                nodes=task.nodes.select(targets),
                seed=(*seed, i + 1),
            )
            for i, targets in enumerate(np.array_split(np.arange(size.n_targets), n_shards))
        )
        network = Network.join(list(execute(shards)))
        shared = {"n_cells": task.data.n_cells, "n_bags": likelihood.n_bags, "prior_parents": prior[0], "from_counts": task.data.from_counts}
        network.diagnostics |= {name: np.full(size.n_targets, value) for name, value in shared.items()}
        return network
