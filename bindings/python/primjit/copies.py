"""Copies into other layouts, types and devices."""

from . import _native
from ._native import Memory, MemoryDesc
from .operations import Reorder
from .primitive import Primitive, PrimitiveDesc
from .tensors import Tensor, current_stream, memory_of


def copy_into(source: Memory, result: Memory, stream: int) -> None:
    """Waits for it, so that either may go afterwards."""
    where = source.device if result.device == "cpu" else result.device
    primitive = Primitive(PrimitiveDesc(Reorder(src=source.desc, dst=result.desc), device=where))
    primitive(src=source, dst=result, stream=stream)
    _native.wait(where, stream)


def reorder(tensor: Tensor, desc: MemoryDesc | None = None, *, device: object = None) -> Memory:
    """A copy in the layout and type of `desc`, on `device`; each is by default the tensor's own.

    This is how weights are packed, and how any Memory becomes one that DLPack can describe.
    """
    source = memory_of(tensor, "tensor", is_output=False)
    result = Memory(desc or source.desc, device or source.device)
    copy_into(source, result, current_stream([tensor], source.device))
    return result
