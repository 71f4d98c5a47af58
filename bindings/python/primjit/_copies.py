"""Copies into other layouts, types and devices."""

from . import _native
from ._native import Memory, MemoryDesc
from ._operations import Reorder
from ._primitive import Primitive, PrimitiveDesc
from ._tensors import Tensor, dense_like, memory_of, stream_for


def copy_into(source: Memory, result: Memory, stream: int) -> None:
    """Waits for it, so that either may go afterwards. The stream is of the source's GPU, if any."""
    where = source.device if result.device == "cpu" else result.device
    if source.device not in ("cpu", where):
        _native.wait(source.device, stream)
        stream = 0
    primitive = Primitive(PrimitiveDesc(Reorder(src=source.desc, dst=result.desc), device=where))
    primitive(src=source, dst=result, stream=stream)
    _native.wait(where, stream)


def reorder(tensor: Tensor, desc: MemoryDesc | None = None, *, device: object = None) -> Memory:
    """A copy in the layout and type of `desc`, on `device`; by default the tensor's own.

    By default a strided tensor loses its gaps, and a blocked one keeps its descriptor.
    This is how weights are packed, and how any Memory becomes one that DLPack can describe.
    """
    source = memory_of(tensor, "tensor", is_output=False)
    if desc is None:
        own = source.desc
        desc = own if own.strides is None else dense_like(own, own.shape, own.dtype)
    result = Memory(desc, device or source.device)
    copy_into(source, result, stream_for([tensor], source.device))
    return result
