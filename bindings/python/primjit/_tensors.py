"""Other libraries' tensors. Neither NumPy nor PyTorch is imported unless the caller has done so."""

import sys
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from . import _native
from ._errors import InvalidArgumentError
from ._native import Memory, MemoryDesc
from ._shapes import dense_strides, order_of

Tensor: TypeAlias = Any
"""A Memory, or anything that supports DLPack."""

_KINDS = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "bool": "bool"}


def is_torch(tensor: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(tensor, torch.Tensor)


def _is_numpy(tensor: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(tensor, numpy.ndarray | numpy.generic)


def memory_of(tensor: Tensor, name: str = "the tensor", *, is_output: bool = True) -> Memory:
    """The tensor's own buffer as a Memory. An input that runs backwards is copied."""
    if isinstance(tensor, Memory):
        return tensor
    if is_torch(tensor):
        if tensor.requires_grad:
            if sys.modules["torch"].is_grad_enabled():
                raise InvalidArgumentError(
                    f"{name} requires a gradient, which primjit does not record; "
                    "use torch.no_grad(), or detach it"
                )
            tensor = tensor.detach()
        if tensor.is_neg():
            if is_output:
                raise InvalidArgumentError(
                    f"{name} is a negated view, which only an input may be; use resolve_neg()"
                )
            tensor = tensor.resolve_neg()
    elif _is_numpy(tensor) and not is_output:
        tensor = sys.modules["numpy"].asarray(tensor)
    memory = _native.import_tensor(tensor, name)
    if memory is None and not is_output and hasattr(tensor, "copy"):
        memory = _native.import_tensor(tensor.copy(), name)
    if memory is None:
        raise InvalidArgumentError(f"{name} has a negative stride, which only an input may have")
    return memory


def as_memory(tensor: Tensor) -> Memory:
    """A Memory that shares the tensor's buffer."""
    return memory_of(tensor)


def describe(tensor: Tensor) -> MemoryDesc:
    """The descriptor of a tensor."""
    return desc_of(tensor, "the tensor")


def desc_of(tensor: Tensor, name: str) -> MemoryDesc:
    if isinstance(tensor, MemoryDesc):
        return tensor
    return memory_of(tensor.detach() if is_torch(tensor) else tensor, name, is_output=False).desc


def dense_like(model: MemoryDesc | None, shape: Sequence[int], dtype: object) -> MemoryDesc:
    """Without gaps, in the model's order of dimensions if it has one, and otherwise row-major."""
    strides = model.strides if model is not None and model.ndim == len(shape) else None
    order = None
    if model and strides:
        # NumPy gives a new axis the stride 0, so that one stays in its place. A broadcast has no order.
        others = (d for d in order_of(model.shape, strides) if strides[d])
        if all(stride or size == 1 for size, stride in zip(model.shape, strides, strict=True)):
            order = [next(others) if stride else d for d, stride in enumerate(strides)]
    return MemoryDesc(shape, dtype, strides=dense_strides(shape, order))


def empty_like(model: Tensor, desc: MemoryDesc, device: str) -> Tensor:
    """A new tensor of the model's library, or a Memory where that cannot hold one with this descriptor."""
    kind = desc.dtype.rstrip("0123456789")
    name = _KINDS[kind] + desc.dtype.removeprefix(kind)
    if desc.strides is None or name.endswith("int4"):
        return Memory(desc, device)
    if is_torch(model):
        torch = sys.modules["torch"]
        tensor = torch.empty_strided(desc.shape, desc.strides, dtype=getattr(torch, name), device=device)
        return tensor if describe(tensor) == desc else Memory(desc, device)
    memory = Memory(desc, device)
    if _is_numpy(model) and device == "cpu" and kind != "bf":
        return sys.modules["numpy"].from_dlpack(memory)
    return memory


def mark_written(tensor: Tensor) -> None:
    """Autograd must learn that a tensor which it may have saved has changed."""
    if is_torch(tensor):
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def stream_for(tensors: Collection[Tensor], device: str, stream: Any = None) -> int:
    """The given stream, else PyTorch's current one for its tensors, else CUDA's default stream."""
    if device == "cpu" and stream is None:
        return 0
    if stream is None and any(is_torch(tensor) and tensor.is_cuda for tensor in tensors):
        stream = sys.modules["torch"].cuda.current_stream(device)
    handle: int = getattr(stream, "cuda_stream", stream) or 0
    # Through DLPack, other libraries have ordered their work only before the default stream.
    if handle and any(
        hasattr(t, "__dlpack__") and not (is_torch(t) or isinstance(t, Memory)) for t in tensors
    ):
        _native.wait(device, 0)
    return handle
