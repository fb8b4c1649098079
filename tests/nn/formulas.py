"""Each layer's equation on a dense targets × sources matrix, in float64."""

import torch

from tests.helpers import normalized


def linear(lin, x):
    if isinstance(lin, torch.nn.Identity):
        return x
    return x @ lin.weight.T + (0 if lin.bias is None else lin.bias)


def leaky(x):
    return torch.where(x > 0, x, 0.2 * x)


def unit(x):
    return x / x.norm(dim=-1, keepdim=True).clamp(min=1e-12)


def rows_summing_to_one(matrix):
    totals = matrix.sum(1, keepdim=True)
    return matrix / torch.where(totals == 0, 1, totals)


def lightgcn(conv, matrix, sources, targets):
    return normalized(matrix, conv.normalization) @ sources


def sage(conv, matrix, sources, targets):
    out = linear(conv.lin, torch.cat([targets, rows_summing_to_one(matrix) @ sources], dim=1))
    return out.relu() if conv.relu else out


def ngcf(conv, matrix, sources, targets):
    if conv.adjacency == "mean":
        total = side = (matrix @ sources + targets) / (matrix.sum(1, keepdim=True) + 1)
    else:
        side = normalized(matrix) @ sources
        total = side + targets
    first, second = linear(conv.lin_sum, total), linear(conv.lin_product, side * targets)
    forms = {"separate": leaky(first) + leaky(second), "joint": leaky(first + second)}
    return forms.get(conv.activation, first + second)


def pinsage(conv, matrix, sources, targets):
    messages = linear(conv.lin_neighbor, sources).relu()
    if conv.pooling == "max":
        pooled = ((matrix > 0).unsqueeze(2) * messages).amax(1)
    else:
        pooled = rows_summing_to_one(matrix) @ messages
    return unit(linear(conv.lin, torch.cat([targets, pooled], dim=1)).relu())


def simplex(conv, matrix, sources, targets, padded_length=None):
    shares = matrix
    if conv.pooling != "mean":
        queries = targets if conv.pooling == "user_attention" else conv.query.weight
        shares = matrix * (queries @ linear(conv.lin_key, sources).tanh().T).exp()
    padding = (padded_length - matrix.sum(1, keepdim=True)) if padded_length else matrix[:, :1] * 0
    pooled = rows_summing_to_one(torch.cat([shares, padding], dim=1))[:, :-1] @ sources
    return conv.gate * targets + (1 - conv.gate) * linear(conv.lin, pooled)
