"""A pretended CUDA device, for a process of its own: pytest -p tests.pretend_gpu tests/gpu

Its tensors compute on the CPU, and are as strict as real ones about mixed devices, generators,
NumPy, and what may happen inside a CUDA graph's capture. Triton's kernels are not used.
"""

import contextlib
import sys
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

sys.modules["torch_scatter"] = None  # PyG would hand it a GPU's tensors, which its C++ sees through

aten = torch.ops.aten
GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
# What PyTorch's C++ is told. Of a CUDA tensor, autograd would ask the driver for streams.
STAND_IN = torch.device("meta", 0)
MEMORY = 2**33
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
COPYING = {aten.to, aten._to_copy, aten.copy_}
RealGenerator, GPU_GENERATORS = torch.Generator, set()


class OnGpu(torch.Tensor):
    device, is_cuda, is_meta = GPU, True, False

    @staticmethod
    def __new__(cls, held):
        return torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=STAND_IN
        )

    def __init__(self, held):
        self.held = held

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})

    def __repr__(self):
        return f"OnGpu({self.held})"

    def __format__(self, spec):
        return format(self.held, spec)

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        return self.detach().cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.detach().cpu().numpy()


class Generator(RealGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.claimed = torch.device(device)
        (GPU_GENERATORS.add if self.claimed.type == "cuda" else GPU_GENERATORS.discard)(self._cdata)

    device = property(lambda self: self.claimed)


class Graph:
    """Records the operations of a capture, and repeats them on the same tensors."""

    capturing = None

    def __init__(self):
        self.operations, self.undo = [], []

    def pool(self):
        return None

    def replay(self):
        with torch.no_grad(), torch.utils._python_dispatch._disable_current_modes():
            for operation, args, kwargs, results in self.operations:
                again = tree_leaves(operation(*args, **kwargs))
                for kept, new in zip(tree_leaves(results), again, strict=True):
                    if torch.is_tensor(kept) and kept.data_ptr() != new.data_ptr():
                        kept.copy_(new)


@contextlib.contextmanager
def capture(graph, *_, **__):
    """A real capture computes nothing, so all that this one changed is put back."""
    Graph.capturing, random_state = graph, torch.get_rng_state()
    try:
        yield
    finally:
        Graph.capturing = None
        torch.set_rng_state(random_state)
        for tensor, before in reversed(graph.undo):
            tensor.copy_(before)


def waits_for_the_gpu(operation, args, kwargs):
    if operation.overloadpacket in INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}
    return bool(reads) and kwargs.get("output_size") is None


def written(operation, args, kwargs):
    schema = operation._schema.arguments
    given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    names = [a.name for a in schema if a.alias_info and a.alias_info.is_write]
    return [part for part in tree_leaves([given.get(name) for name in names]) if part is not None]


def dispatch(operation, args, kwargs):
    leaves, kind = tree_leaves((args, kwargs)), operation.overloadpacket
    uses_gpu = any(isinstance(leaf, OnGpu) for leaf in leaves)
    is_to_gpu = uses_gpu if kwargs.get("device") is None else for_cpp(kwargs["device"]) == STAND_IN
    for generator in (leaf for leaf in leaves if isinstance(leaf, RealGenerator)):
        if (generator._cdata in GPU_GENERATORS) != is_to_gpu:
            raise RuntimeError(f"{operation} got a generator of another device")
    if not (uses_gpu or is_to_gpu):
        return operation(*args, **kwargs)
    on_cpu = [leaf for leaf in leaves if torch.is_tensor(leaf) and not isinstance(leaf, OnGpu)]
    crosses = kind in COPYING and (bool(on_cpu) or not is_to_gpu)
    if kind not in COPYING:
        indices = args[1] if kind in INDEXING and isinstance(args[0], OnGpu) else ()
        # A CPU scalar may be an operand, though not the output; a GPU's tensor takes CPU indices.
        strays = [t for t in on_cpu if t.dim() and not any(t is index for index in indices)]
        if strays or any(not isinstance(t, OnGpu) for t in written(operation, args, kwargs)):
            raise RuntimeError(f"{operation} got tensors on cuda:0 and on cpu")
    own_args, own_kwargs = tree_map_only(OnGpu, lambda tensor: tensor.held, (args, kwargs))
    own_kwargs |= {"device": CPU} if "device" in kwargs else {}
    if graph := Graph.capturing:
        if crosses or waits_for_the_gpu(operation, args, kwargs):
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")
        graph.undo += [(t, t.clone()) for t in written(operation, own_args, own_kwargs)]
    result = operation(*own_args, **own_kwargs)
    if graph and not (operation.is_view or torch.Tag.inplace_view in operation.tags):
        frozen = tree_map_only(torch.Tensor, torch.Tensor.detach, (own_args, own_kwargs, result))
        graph.operations.append((operation, *frozen))
    if not is_to_gpu:
        return result
    if kind is aten.copy_ or not uses_gpu:
        return args[0] if kind is aten.copy_ else tree_map_only(torch.Tensor, OnGpu, result)
    wrapped = tree_map_only(torch.Tensor, OnGpu, result)
    return return_and_correct_aliasing(operation, args, kwargs, wrapped)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def for_cpp(value):
    is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return STAND_IN if is_gpu else value


class Constructors(TorchFunctionMode):
    """Turns "cuda" into `STAND_IN`. Two constructors copy to a device below the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {k: for_cpp(v) if k == "device" else v for k, v in (kwargs or {}).items()}
        if function is torch.Tensor.to:
            args = tuple(map(for_cpp, args))
        if function is torch.tensor and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        if function is torch.Tensor.new_tensor and args[0].is_cuda:
            return torch.tensor(args[1], **{"dtype": args[0].dtype} | kwargs).to(STAND_IN)
        return function(*args, **kwargs)


def pytest_collection_finish():
    def nothing(*_, **__):
        return contextlib.nullcontext()

    stream = SimpleNamespace(wait_stream=nothing, is_capturing=lambda: bool(Graph.capturing))
    stubs = {
        "_lazy_init": nothing,
        "synchronize": nothing,
        "device": nothing,
        "stream": nothing,
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda *_: "pretended GPU",
        "get_device_capability": lambda *_: (7, 5),
        "get_device_properties": lambda *_: SimpleNamespace(total_memory=MEMORY),
        "mem_get_info": lambda *_: (MEMORY, MEMORY),
        "memory_reserved": lambda *_: 0,
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "set_rng_state": nothing,
        "get_sync_debug_mode": nothing,
        "set_sync_debug_mode": nothing,
        "default_generators": (torch.default_generator,),
        "Stream": lambda *_: stream,
        "current_stream": lambda *_: stream,
        "is_current_stream_capturing": stream.is_capturing,
        "CUDAGraph": Graph,
        "graph": capture,
    }
    for name, stub in stubs.items():
        setattr(torch.cuda, name, stub)
    torch.Generator, torch.accelerator.current_stream = Generator, torch.cuda.current_stream
    Operations().__enter__()
    Constructors().__enter__()
