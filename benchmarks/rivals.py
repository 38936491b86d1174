"""Other samplers on the default score, for comparing time at equal error."""

from dataclasses import dataclass

import numpy as np
import torch

from scdyngfn._engine import sets
from scdyngfn.samplers._base import Draws, Sampler, Trained, unknown_error
from scdyngfn.samplers._moves import redraw


class _Untrained(Sampler, Trained):
    def train(self, reward, generator):
        return self


@dataclass(frozen=True)
class Gibbs(_Untrained):
    """Chains from the empty set, with the package's own batched moves and their Rao-Blackwellised estimates."""

    n_moves: int
    n_chains: int = 64  # per target

    def sample(self, reward, n_draws, generator):
        n_chains = -(-self.n_chains // reward.n_bags)
        problem, kept = reward.problems(n_chains), []
        parents, tally = (
            sets.empty(len(problem), reward.device),
            torch.zeros(reward.n_targets, reward.n_candidates),
        )
        for move in range(-self.n_moves // 4, self.n_moves):
            parents = redraw(reward, problem, parents, generator, tally if move >= 0 else None)[0]
            kept += [parents.unflatten(0, (reward.n_problems, n_chains))] * (move >= 0)
        pool = sets.stack(kept, 1)
        pool = pool[:, torch.linspace(0, pool.shape[1] - 1, n_draws).long()]
        return Draws(pool, tally / (self.n_moves * n_chains * reward.n_bags), unknown_error(reward), None)


@dataclass(frozen=True)
class SuSiE(_Untrained):
    """pysusie on the same correlations and effective cell counts. Its prior is its own, and it draws no graphs."""

    def sample(self, reward, n_draws, generator):
        from pysusie import susie_suff_stat

        projector, inclusion = reward.scorer._projector, np.zeros((reward.n_targets, reward.n_candidates))
        for target, n in enumerate(reward.scorer.n_eff.tolist()):
            use = reward.prior.log_odds[target].isfinite().numpy()
            xx, xy = (
                projector._xx.double().numpy()[np.ix_(use, use)],
                projector._xy[target].double().numpy()[use],
            )
            inclusion[target, use] = susie_suff_stat((xx + xx.T) / 2 * n, xy * n, n, int(n)).pip
        nothing = torch.full((reward.n_problems, n_draws, 1), -1)
        return Draws(nothing, torch.as_tensor(inclusion).float(), unknown_error(reward), None)
