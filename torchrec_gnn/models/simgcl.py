from dataclasses import replace

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.ops import take
from torchrec_gnn.options import Count, NonNegative, OptionError, checked


class SimGCL(LightGCN):
    r"""`SimGCL <https://arxiv.org/abs/2112.08679>`_: LightGCN without layer 0. Its two views are
    further passes, in which each layer's vectors get a noise of length :math:`\epsilon`.

    Args:
        noise: :math:`\epsilon`.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 3,
        noise: NonNegative = 0.1,
        init: Init = "xavier",
    ) -> None:
        weights = [0.0] + [1 / num_layers] * num_layers
        super().__init__(
            num_users, num_items, embedding_dim, num_layers, layer_weights=weights, init=init
        )
        self.noise = noise

    def encode(self, graph: Graph, request: Request) -> Vectors:
        def views(whole: bool) -> tuple[Pair, Pair]:
            passes = (self.layers(graph, rows, self._noise) for rows in request.for_views(whole))
            return self.read_out(next(passes)), self.read_out(next(passes))

        return replace(super().encode(graph, request), views=views)

    @property
    def _noise(self) -> float:
        return self.noise if self.training else 0


class XSimGCL(SimGCL):
    """`XSimGCL <https://arxiv.org/abs/2209.02544>`_: SimGCL in one noisy pass, whose result is
    both scored and contrasted with one of its own layers.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 3,
        noise: NonNegative = 0.2,
        contrast_layer: Count = 1,
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, num_layers, noise, init)
        if contrast_layer > num_layers:
            raise OptionError(f"contrast_layer={contrast_layer}: there are {num_layers} layers")
        self.contrast_layer = contrast_layer

    def encode(self, graph: Graph, request: Request) -> Vectors:
        # Without a batch, these are the vectors to recommend with, whichever mode it is in.
        layers = self.layers(graph, request, 0 if request.batch is None else self._noise)
        vectors = self.vectors(request, layers)

        def views(whole: bool) -> tuple[Pair, Pair]:
            if whole:
                raise InputError("loss.contrast.against=all: XSimGCL has only the batch's rows")
            first, second = (
                Pair(users[: len(vectors.local)], take(items, vectors.local.positives))
                for users, items in (vectors.final, layers[self.contrast_layer])
            )
            return first, second

        return replace(vectors, views=views)
