import pytest
import torch

from torchrec_gnn.ops import leading_eigenvectors


@pytest.mark.parametrize(
    ("values", "found"),
    [
        (torch.arange(1, 301) ** -0.4, 8),  # a flat tail
        (torch.cat([torch.ones(5), 0.6 ** torch.arange(1, 296)]), 8),  # five components
        (torch.tensor([1, 0.5, 0.2] + [0] * 297), 3),
        (torch.linspace(1, 0.1, 12), 8),  # small enough to decompose whole
    ],
)
def test_it_finds_the_leading_subspace(values, found):
    vectors = torch.linalg.qr(torch.randn(len(values), len(values))).Q
    basis = leading_eigenvectors((vectors * values @ vectors.T).matmul, torch.empty(len(values), 8))
    expected = vectors[:, :found] @ vectors[:, :found].T
    torch.testing.assert_close(basis @ basis.T, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("size", [12, 300])
def test_the_signs_do_not_turn_on_rounding(size):
    vectors = torch.linalg.qr(torch.randn(size, size)).Q
    matrix = vectors * 0.7 ** torch.arange(size) @ vectors.T
    noises = (1e-7 * (noise + noise.T) for noise in torch.randn(6, size, size))
    first, *others = (
        leading_eigenvectors((matrix + noise).matmul, torch.empty(size, 8)) for noise in noises
    )
    for other in others:
        torch.testing.assert_close(other, first, atol=1e-2, rtol=0)
