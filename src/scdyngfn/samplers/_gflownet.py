"""The default sampler: its options and its training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from .._engine import sets
from .._engine.adam import Adam
from .._engine.reward import Reward
from ._base import Sampler, Trained
from ._importance import TrainedPolicy
from ._memory import explore
from ._objectives import OBJECTIVES
from ._policy import Backward, GuidedPolicy
from ._trajectories import Batch, roll_out, shuffle

_N_PROBLEMS = 64  # per round
_N_ON_POLICY = _N_REPLAYED = 4  # trajectories per problem
_STEPS_PER_ROUND = 5
_WINDOW = 4  # rounds whose mean loss is compared with that of the rounds before
_MIN_PROGRESS = 0.05
_N_PLATEAUS = 2


@dataclass(frozen=True, kw_only=True)
class GFlowNet(Sampler):
    """A generative flow network that builds each target's parent set one regulator at a time.

    Parameters
    ----------
    correct
        Whether to reweight the policy's samples towards the posterior and then move them by Gibbs steps.
        If not, the result is the trained policy's own samples.
    max_steps
        Bound on the gradient steps. Training stops earlier once the loss levels off.

    Examples
    --------
    >>> sdg.tl.fit_posterior(adata, sampler=sdg.samplers.GFlowNet(correct=False))
    """

    correct: bool = True
    objective: Literal["tb", "db", "subtb"] = "tb"
    backward: Literal["learned", "uniform"] = "learned"
    max_steps: int = 1000

    def train(self, reward: Reward, generator: torch.Generator) -> Trained:
        policy, backward = GuidedPolicy(generator), Backward(self.backward == "learned", reward.device)
        optimizer = Adam([*policy.parameters(), *backward.parameters()])
        memory = explore(reward, generator)
        losses: list[float] = []
        plateaus = last_plateau = 0
        while len(losses) * _STEPS_PER_ROUND < self.max_steps and plateaus < _N_PLATEAUS:
            # Half of the trajectories lead to sets that the local search visited, which keeps modes in view.
            chosen = torch.randint(reward.n_problems, (_N_PROBLEMS, 1), generator=generator, device=reward.device)
            visit = torch.randint(
                memory.visited.shape[1], (_N_PROBLEMS, _N_REPLAYED), generator=generator, device=reward.device
            )
            problem = chosen.repeat_interleave(_N_ON_POLICY)
            own = roll_out(reward, policy, memory, problem, generator)[0]
            replayed = shuffle(backward, memory, problem, memory.visited[chosen, visit].flatten(0, 1), generator)
            order = sets.stack([part.unflatten(0, (_N_PROBLEMS, -1)) for part in (own, replayed)], 1)
            batch = Batch.of(reward, policy, memory, chosen.repeat_interleave(order.shape[1]), order.flatten(0, 1))
            exists = torch.nn.functional.pad(order >= 0, (1, 0), value=True)
            for step in range(_STEPS_PER_ROUND):
                with torch.enable_grad():
                    log_z = batch.log_partition(policy, backward, memory).view_as(exists)
                    loss = OBJECTIVES[self.objective](log_z, exists)
                    optimizer.step(loss, policy.learning_rate / 3**plateaus)
                if step == 0:
                    losses.append(float(loss))
            if len(losses) - last_plateau >= _WINDOW and len(losses) >= 2 * _WINDOW:
                before, now = np.reshape(losses[-2 * _WINDOW :], (2, -1)).mean(1)
                if before - now < _MIN_PROGRESS * before + 1e-3:
                    plateaus, last_plateau = plateaus + 1, len(losses)
        history = {"step": np.arange(len(losses)) * _STEPS_PER_ROUND, "loss": np.array(losses)}
        return TrainedPolicy(policy, backward, self.correct, history)
