"""What the one-call functions share: their options, and the way from tensors to a result."""

import array
import sys
from collections.abc import Callable, Collection, Sequence
from typing import TypedDict

from ._attributes import MathMode, PostOps, parse_post_ops
from ._copies import copy_into, reorder
from ._errors import InvalidArgumentError
from ._native import Memory, MemoryDesc
from ._operations import Operation
from ._primitive import Primitive, PrimitiveDesc
from ._tensors import Tensor, dense_like, desc_of, empty_like, is_torch, mark_written, memory_of, stream_for


class Options(TypedDict, total=False):
    post_ops: PostOps
    """Like ["relu", ("add", residual)]."""
    out: Tensor
    """Where the result goes. By default it is a new tensor of the first operand's library."""
    dtype: object
    """Of the result; by default that of the first operand."""
    impl: str | None
    """The name of an implementation, or its first parts."""
    threads: int | None
    """By default PyTorch's for its tensors, and otherwise `num_threads()`."""
    deterministic: bool
    math_mode: MathMode


class Call:
    """The operands of one call, by their names as arguments. Those that are None are absent."""

    def __init__(self, options: Options, **tensors: Tensor) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"{min(unknown)!r} is no option; they are {', '.join(Options.__annotations__)}")
        self._options = options
        self._tensors = {name: t for name, t in tensors.items() if t is not None or name == "src"}
        self._memories = {"src": memory_of(self._tensors["src"], "src", is_output=False)}
        self._memories |= {name: self._input(t, name) for name, t in self._tensors.items() if name != "src"}

    def _input(self, value: Tensor, name: str) -> Memory:
        if not isinstance(value, int | float):
            return memory_of(value, name, is_output=False)
        # A number is as precise as the arithmetic that src gets.
        src = self._memories["src"]
        is_wide = src.desc.dtype in ("f64", "s32", "u32", "s64", "u64")
        if isinstance(value, int) and abs(value) > sys.float_info.max:
            raise InvalidArgumentError(f"{name} is an integer beyond the range of f64")
        if is_wide and isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise InvalidArgumentError(f"{name} is an integer of more than 64 bits; give it as a float")
        code = "f" if not is_wide else "d" if isinstance(value, float) else "q" if value < 2**63 else "Q"
        memory = memory_of(array.array(code, [value]))
        memory = memory.view(memory.desc.reshape(()))
        return memory if src.device == "cpu" else reorder(memory, device=src.device)

    def __getitem__(self, name: str) -> MemoryDesc:
        if name not in self._memories:
            raise TypeError(f"{name} is None, expected a tensor")
        return self._memories[name].desc

    def get(self, name: str) -> MemoryDesc | None:
        return self[name] if name in self._memories else None

    def view(self, name: str, desc: MemoryDesc) -> None:
        self._memories[name] = self._memories[name].view(desc)

    def reshape(self, name: str, shape: Sequence[int]) -> None:
        self.view(name, self[name].reshape(shape))

    def widen(self, name: str, rank: int, dropped: Collection[int]) -> None:
        if name in self._memories:
            self._memories[name] = _widened(self._memories[name], rank, dropped)

    def run(
        self,
        operation: Callable[[MemoryDesc], Operation],
        shape: Sequence[int],
        *,
        like: MemoryDesc | None = None,
        dtype: str | None = None,
        dropped: Collection[int] = (),
    ) -> Tensor:
        """`operation` takes dst, which has `shape` and the order of `like`, or else is row-major.

        The caller's dst and post-op operands lack the `dropped` dimensions, which have size 1.
        """
        options, device = self._options, self._memories["src"].device
        tensors = list(self._tensors.values())

        def operand(tensor: Tensor, name: str) -> Memory:
            tensors.append(tensor)
            return _widened(
                memory_of(tensor, name) if name == "out" else self._input(tensor, name), len(shape), dropped
            )

        chain, operands = parse_post_ops(options.get("post_ops", ()), operand)
        out = self._result([size for d, size in enumerate(shape) if d not in dropped], like, dtype)
        dst = given = operand(out, "out")
        stream = stream_for(tensors, device)
        if out is options.get("out") and any(
            _overlap(each, dst) for each in (self._memories | operands).values()
        ):
            dst = Memory(given.desc, device)
            copy_into(given, dst, stream)
        on_host = any(map(is_torch, tensors))
        desc = PrimitiveDesc(
            operation(dst.desc),
            device=device,
            post_ops=chain,
            threads=options.get("threads") or (sys.modules["torch"].get_num_threads() if on_host else 0),
            deterministic=options.get("deterministic", False),
            math_mode=options.get("math_mode", "strict"),
        )
        if impl := options.get("impl"):
            desc = desc.select_impl(impl)
        if out is not options.get("out") and desc._choice.reads_dst():
            raise InvalidArgumentError("the sum post-op adds what out holds, so out must be given")
        memories = self._memories | operands | {"dst": dst}
        Primitive(desc)._code.execute(memories, stream, on_host)
        if dst is not given:
            copy_into(dst, given, stream)
        mark_written(options.get("out"))
        return out

    def _result(self, shape: Sequence[int], like: MemoryDesc | None, usual: str | None) -> Tensor:
        out, wanted, src = self._options.get("out"), self._options.get("dtype"), self._memories["src"]
        if out is None:
            dtype = (usual or src.desc.dtype) if wanted is None else wanted
            return empty_like(self._tensors["src"], dense_like(like, shape, dtype), src.device)
        given = desc_of(out, "out")
        if given.shape != tuple(shape):
            raise InvalidArgumentError(f"out has the shape {given.shape}, expected {tuple(shape)}")
        if wanted is not None and MemoryDesc((), wanted).dtype != given.dtype:
            raise InvalidArgumentError(f"out has the type {given.dtype}, but dtype is {wanted}")
        return out


def _overlap(a: Memory, b: Memory) -> bool:
    """Whether they may share bytes in another way than by being one tensor."""
    is_same = a.address == b.address and a.desc == b.desc
    return not is_same and a.address < b.address + b.desc.nbytes and b.address < a.address + a.desc.nbytes


def _widened(memory: Memory, rank: int, dropped: Collection[int]) -> Memory:
    """With size 1 at the dropped positions among `rank` dimensions."""
    if not dropped:
        return memory
    sizes = list(memory.desc.shape)
    shape = [sizes.pop() if sizes and d not in dropped else 1 for d in reversed(range(rank))]
    return memory.view(memory.desc.reshape(sizes + shape[::-1]))
