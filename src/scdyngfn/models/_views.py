"""Correlations of reweighted cells, from the moments of their blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ._moments import Moments


class Correlations(NamedTuple):
    """Normal equations in which each candidate's basis is orthonormal and each response has length 1."""

    xx: Tensor  # [view, column, column], with column = basis * n_candidates + candidate
    own: Tensor | None  # [problem, basis, column]: the rows of the last candidate, the target itself
    xy: Tensor  # [problem, column]
    x_scale: Tensor  # [problem, candidate]: 1 / length of the candidate's first column
    y_length: Tensor  # [problem]
    n_basis: int


def _whitener(blocks: Tensor, floor: Tensor) -> Tensor:
    """Lower-triangular maps [..., basis, basis] that orthonormalise; directions shorter than `floor` go to 0."""
    eye = torch.eye(blocks.shape[-1], dtype=blocks.dtype)
    rows: list[Tensor] = []
    for unit in eye:
        row = unit.expand(blocks.shape[:-1])
        for previous in rows:
            row = row - (blocks @ previous[..., None])[..., 0].mul(unit).sum(-1, keepdim=True) * previous
        length = (row[..., None] * blocks * row[..., None, :]).sum((-1, -2))[..., None]
        rows.append(row * torch.where(length > floor, length.rsqrt(), 0))
    return torch.stack(rows, -2)


def _whiten(products: Tensor, whitener: Tensor) -> Tensor:
    """Apply `whitener` [view, gene, basis, basis] to the last axis of `products` [view, row, basis * gene]."""
    by_basis = products.unflatten(-1, (whitener.shape[-1], -1))
    maps = whitener.permute(0, 3, 2, 1)[:, None].contiguous()  # [view, 1, old basis, new basis, gene]
    result = by_basis[:, :, :1] * maps[:, :, 0]
    for old in range(1, whitener.shape[-1]):
        result.addcmul_(by_basis[:, :, old, None], maps[:, :, old])
    return result


@dataclass(frozen=True)
class Views:
    """Several reweightings of the same cells, with the covariates projected out of each.

    A view gives each block a weight, and takes the blocks' mean residuals to vary `clumping` times more
    than independent cells would make them. That is generalised least squares with a random intercept per
    block: at 0 all variation counts, and at large values only the variation within blocks.
    """

    weights: Tensor  # [view, block]
    discount: Tensor  # [view, block]: what is taken off the product of a block's sums
    columns: Tensor  # the design's columns that are in use, the fixed ones first
    sums: Tensor  # [block, column]
    fixed_inverse: Tensor  # [view, fixed, fixed]
    fixed_x: Tensor  # [view, fixed, column]
    whitener: Tensor  # [view, gene, basis, basis]
    floor: Tensor  # [view, 1, 1]: sums of squares below this are rounding error
    xx: Tensor  # [view, column, column]

    @classmethod
    def of(cls, moments: Moments, weights: Tensor, clumping: Tensor, n_genes: int) -> Views:
        """Prepare what the targets share, for the first `n_genes` genes of the design."""
        fixed, m, counts = moments.n_fixed, moments.n_basis, moments.counts
        weights = weights.to(counts)
        discount = (
            weights
            * (1 - 1 / (1 + clumping.to(counts)[:, None] * counts / counts.mean()))
            / counts.clamp(min=1)
        )
        genes = torch.arange(fixed, moments.xx.shape[1]).view(m, -1)[:, :n_genes]
        columns = torch.cat([torch.arange(fixed), genes.flatten()])
        sums = moments.xx[:, 0, columns]
        has_own = moments.yx.shape[2] > 1
        width = n_genes + has_own
        floor = (weights @ counts * torch.finfo(counts.dtype).eps * 10)[:, None, None]

        xx = counts.new_zeros(len(weights), m, width, m, width)
        inverses, fixed_xs, whiteners = [], [], []
        for view in range(len(weights)):  # one at a time, as each can be large
            gram = (
                torch.tensordot(weights[view], moments.xx, 1)
                .index_select(0, columns)
                .index_select(1, columns)
            )
            gram.addmm_(sums.T * discount[view], sums, alpha=-1)
            inverses.append(torch.linalg.pinv(gram[:fixed, :fixed], atol=float(floor[view]), hermitian=True))
            fixed_xs.append(gram[:fixed, fixed:].clone())
            gram = gram[fixed:, fixed:] - fixed_xs[-1].T @ inverses[-1] @ fixed_xs[-1]
            blocks = gram.view(m, n_genes, m, n_genes).diagonal(dim1=1, dim2=3).permute(2, 0, 1)
            whiteners.append(_whitener(blocks, floor[view]))
            half = _whiten(gram[None], whiteners[-1][None]).flatten(2)
            xx[view, :, :n_genes, :, :n_genes] = _whiten(half.mT, whiteners[-1][None]).view(
                m, n_genes, m, n_genes
            )
        stacked = map(torch.stack, (inverses, fixed_xs, whiteners))
        return cls(weights, discount, columns, sums, *stacked, floor, xx.view(len(weights), m * width, -1))  # type: ignore[call-arg]

    def first(self, n: int) -> Views:
        """Keep the first `n` views."""
        return replace(
            self, **{k: v[:n].clone() for k, v in vars(self).items() if k not in ("columns", "sums")}
        )

    def correlations(self, yx: Tensor, yy: Tensor) -> Correlations:
        """Complete the normal equations with some targets' moments."""
        n_views, fixed = self.fixed_x.shape[:2]
        n_targets, n_responses = yx.shape[1:3]
        y_sums = yx[..., 0]  # [block, target, response]
        yx = torch.tensordot(self.weights, yx.index_select(3, self.columns), 1).flatten(1, 2)
        yx -= (y_sums.flatten(1).T * self.discount[:, None]) @ self.sums
        yy = torch.tensordot(self.weights, yy, 1)
        yy -= torch.tensordot(self.discount, y_sums[..., None] * y_sums[..., None, :], 1)

        y_fixed = yx[..., :fixed]
        slopes = y_fixed @ self.fixed_inverse
        by_target = (n_views, n_targets, n_responses, -1)
        yy -= (slopes.view(by_target)[..., None, :] * y_fixed.reshape(by_target)[..., None, :, :]).sum(-1)
        yx = _whiten(yx[..., fixed:] - slopes @ self.fixed_x, self.whitener).unflatten(
            1, (n_targets, n_responses)
        )

        y_scale = _whitener(yy[..., :1, :1], self.floor)  # [view, target, 1, 1]
        xy = yx[:, :, 0] * y_scale  # [view, target, basis, gene]
        x_scale = self.whitener[:, None, :, 0, 0].expand(-1, n_targets, -1)
        own = None
        if n_responses > 1:
            whitener = _whitener(yy[..., 1:, 1:], self.floor)
            own = (whitener[..., None, None] * yx[:, :, None, 1:]).sum(3)
            own = torch.cat([own, torch.diag_embed((whitener != 0).any(-1).to(own))[..., None]], -1)
            own = _by_problem(own.flatten(3))
            xy = torch.cat([xy, whitener @ yy[..., 1:, :1] * y_scale], -1)
            x_scale = torch.cat([x_scale, whitener[..., 0, :1]], -1)
        y_length = yy[..., 0, 0].clamp(min=0).sqrt()
        return Correlations(
            self.xx, own, _by_problem(xy.flatten(2)), _by_problem(x_scale), _by_problem(y_length), xy.shape[2]
        )


def _by_problem(values: Tensor) -> Tensor:
    return values.transpose(0, 1).flatten(0, 1).contiguous()
