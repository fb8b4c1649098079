"""Polynomials and eigenvectors of a symmetric operator whose eigenvalues lie in [0, 1]."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Operator = Callable[[Tensor], Tensor]
"""Times [size, columns], into a new tensor."""

COLUMNS = 64  # at once on the CPU, so that the products stay in its cache
MAX_ROUNDS, MAX_DEGREE, TOLERANCE = 20, 12, 3e-4
MAX_GROWTH = 1e5  # of the top eigenvector over the wanted ones, which float32 must not lose


def chebyshev(operator: Operator, weights: Sequence[float], x: Tensor, top: float = 1.0) -> Tensor:
    """`Σ weights[k] · T_k(1 − 2 operator / top) x`, by Clenshaw's recurrence."""

    def of_columns(x: Tensor) -> Tensor:
        later, last = None, x * weights[-1]
        for k in reversed(range(len(weights) - 1)):
            # 2 (last − 2 operator(last) / top) − later + weight · x, halved in part at the end.
            twice = 2 if k else 1
            step = operator(last).mul_(-2 * twice / top).add_(last, alpha=twice)
            if later is not None:
                step.sub_(later)
            later, last = last, step.add_(x, alpha=weights[k]) if weights[k] else step
        return last

    if not x.is_cpu or x.size(1) <= COLUMNS:
        return of_columns(x.contiguous())
    out = x.new_empty(x.shape)
    for part, result in zip(x.split(COLUMNS, 1), out.split(COLUMNS, 1), strict=True):
        result.copy_(of_columns(part.contiguous()))
    return out


def leading_eigenvectors(operator: Operator, out: Tensor) -> Tensor:
    """Fills the columns of `out`, largest eigenvalue first. One for eigenvalue 0 is all zeros.

    It iterates on a somewhat wider subspace. Each round damps the eigenvalues below that subspace's
    smallest by a polynomial, which takes far fewer orthogonalisations than plain powers do.
    """
    size, rank = out.shape
    width = rank + max(16, rank // 4)
    if 2 * width >= size:
        values, basis = _ritz(operator, torch.eye(size).to(out))
    else:
        basis = torch.randn(size, width, generator=torch.Generator().manual_seed(0)).to(out)
        basis, before = chebyshev(operator, [0.375, -0.5, 0.125], basis), 0.0  # its square
        for _ in range(MAX_ROUNDS):
            values, basis = _ritz(operator, torch.linalg.qr(basis).Q)
            total, floor = float(values[:rank].sum()), float(values[-1])
            if total - before <= TOLERANCE * total or floor <= _noise(out):
                break
            growth = math.acosh(max(2 / floor - 1, 1.001))
            degree = min(MAX_DEGREE, max(1, int(math.log(MAX_GROWTH) / growth)))
            basis, before = chebyshev(operator, [0] * degree + [1], basis, floor), total
        else:
            values, basis = _ritz(operator, torch.linalg.qr(basis).Q)
    return out.copy_(with_fixed_signs(basis[:, :rank]) * (values[:rank] > _noise(out)))


def with_fixed_signs(columns: Tensor) -> Tensor:
    """A solver's signs turn on rounding, and so on the number of threads."""
    probe = torch.randn(len(columns), generator=torch.Generator().manual_seed(1)).to(columns)
    return torch.where(probe @ columns < 0, -columns, columns)


def _ritz(operator: Operator, basis: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors within an orthonormal basis, largest first."""
    image = chebyshev(operator, [0.5, -0.5], basis)
    values, turn = torch.linalg.eigh((basis.T @ image).double())
    return values.flip(0), basis @ turn.flip(1).to(basis)


def _noise(like: Tensor) -> float:
    return 100 * torch.finfo(like.dtype).eps
