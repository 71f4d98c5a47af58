"""Descriptors, their implementations, and the primitives made from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from . import _settings as settings
from ._attributes import (
    Attributes,
    MathMode,
    PostOps,
    Quantization,
    ScratchpadMode,
    StoreMode,
    parse_post_ops,
)
from ._errors import InvalidArgumentError
from ._native import MemoryDesc
from ._operations import Operation
from ._tensors import Tensor, empty_like, is_torch, mark_written, memory_of, stream_for


class PrimitiveDesc:
    """A request and one of its implementations, at first the best. It is immutable, and compiles nothing.

    Iterating gives a descriptor for this implementation and for each one after it.
    """

    _choice: _native.Choice

    def __init__(
        self,
        operation: Operation,
        *,
        device: object = "cpu",
        post_ops: PostOps = (),
        store_mode: StoreMode = "assign",
        scratchpad: ScratchpadMode = "library",
        deterministic: bool = False,
        scales: Sequence[Quantization] = (),
        zero_points: Sequence[Quantization] = (),
        math_mode: MathMode = "strict",
        threads: int = 0,
        forward: "PrimitiveDesc | None" = None,
    ) -> None:
        """`forward` is the hint for a backward pass. `threads=0` stands for `num_threads()`."""
        attributes = Attributes(
            post_ops=parse_post_ops(post_ops)[0],
            store_mode=store_mode,
            scratchpad=scratchpad,
            deterministic=deterministic,
            scales=scales,
            zero_points=zero_points,
            math_mode=math_mode,
            threads=threads,
        )
        hint = None if forward is None else _choice_of(forward, "forward")
        self._choice = _native.describe(operation, attributes, device, hint)

    @classmethod
    def _of(cls, choice: _native.Choice) -> "PrimitiveDesc":
        desc = cls.__new__(cls)
        desc._choice = choice
        return desc

    def __iter__(self) -> Iterator["PrimitiveDesc"]:
        choice: _native.Choice | None = self._choice
        while choice is not None:
            yield self._of(choice)
            choice = choice.next()

    def __repr__(self) -> str:
        return f"<PrimitiveDesc {self.impl}: {self.problem}>"

    def select_impl(self, name: str) -> "PrimitiveDesc":
        """The implementation of this name, or else the first that starts with these parts, like "llvm"."""
        return self._of(self._choice.select(name))

    def explain(self) -> str:
        """Each implementation with its layouts, tiling and estimate, and why the others declined."""
        return self._choice.explain()

    def arg_desc(self, name: str) -> MemoryDesc | None:
        """What an argument must look like; None for one that is not used."""
        return self._choice.arg_desc(name)

    @property
    def impl(self) -> str:
        """backend:algorithm:target[:variant]"""
        return self._choice.name()

    @property
    def time_estimate(self) -> float:
        """Seconds for one execution, from a model of this machine."""
        return self._choice.estimate()

    @property
    def scratch_bytes(self) -> int:
        return self._choice.scratch_bytes()

    @property
    def declined(self) -> dict[str, str]:
        """The implementations that cannot run the request, each with its reason."""
        return self._choice.declined()

    @property
    def problem(self) -> str:
        """The request as the arguments of `primjit bench`."""
        return self._choice.problem()

    @property
    def operation(self) -> Operation:
        """With "any" layouts and defaults as this implementation resolved them."""
        return self._choice.operation()

    @property
    def attributes(self) -> Attributes:
        return self._choice.attributes()

    @property
    def device(self) -> str:
        return self._choice.device()

    @property
    def inputs(self) -> dict[str, MemoryDesc]:
        return self._descs(self._choice.args()[: self._choice.num_inputs()])

    @property
    def outputs(self) -> dict[str, MemoryDesc]:
        return self._descs(self._choice.args()[self._choice.num_inputs() :])

    def _descs(self, names: Sequence[str]) -> dict[str, MemoryDesc]:
        return {name: desc for name in names if (desc := self.arg_desc(name)) is not None}


def _choice_of(desc: PrimitiveDesc, name: str = "desc") -> _native.Choice:
    if not isinstance(desc, PrimitiveDesc):
        raise TypeError(f"{name} is a {type(desc).__name__}, expected a PrimitiveDesc")
    return desc._choice


class Primitive:
    """The code of one implementation, generated unless the cache has it. Any threads may call it at once."""

    def __init__(self, desc: PrimitiveDesc) -> None:
        self._desc = desc
        self._code = _native.Code(_choice_of(desc))

    @property
    def desc(self) -> PrimitiveDesc:
        return self._desc

    def __repr__(self) -> str:
        return f"<Primitive {self.desc.impl}: {self.desc.problem}>"

    def __call__(self, *, stream: Any = None, **tensors: Tensor) -> Tensor:
        """Runs on the named tensors, and returns `dst`, which is allocated if it is written and not given.

        Those that it does not use are ignored, so one set can serve a forward and a backward pass.
        On a GPU the work is only queued: on `stream`, a handle or a `torch.cuda.Stream`, or else on
        PyTorch's current stream for its tensors, and on the default stream for others.
        """
        choice = self.desc._choice
        tensors = {
            name: t for name, t in tensors.items() if t is not None and choice.arg_desc(name) is not None
        }
        outputs = (*choice.args()[choice.num_inputs() :], "scratchpad")
        if "dst" in outputs and "dst" not in tensors:
            tensors["dst"] = self._new_dst(tensors.get("src"))
        memories = {name: memory_of(t, name, is_output=name in outputs) for name, t in tensors.items()}
        on_host = any(map(is_torch, tensors.values()))
        self._code.execute(memories, stream_for(tensors.values(), choice.device(), stream), on_host)
        for name in outputs:
            mark_written(tensors.get(name))
        return tensors.get("dst") if "dst" in outputs else None

    def _new_dst(self, model: Tensor) -> Tensor:
        if self.desc._choice.reads_dst():
            raise InvalidArgumentError("dst is missing, and this primitive reads it before it writes it")
        desc = self.desc.arg_desc("dst")
        assert desc is not None
        return empty_like(model, desc, self.desc.device)


@dataclass(frozen=True, kw_only=True)
class Timing:
    impl: str
    seconds: float
    wrong: str
    """If its result was checked and wrong, the first output that was."""


@dataclass(frozen=True, kw_only=True)
class TuneResult:
    winner: PrimitiveDesc
    timings: list[Timing]


def tune(desc: PrimitiveDesc, path: settings.PathLike | None = None) -> TuneResult:
    """Times a request's implementations for about half a second, and checks the result of the fastest.

    The winner is merged into the tuning file at `path`, which any number of processes may do at once.
    """
    winner, timings = _choice_of(desc).tune(path)
    settings.choices_changed()
    return TuneResult(
        winner=PrimitiveDesc._of(winner),
        timings=[Timing(impl=impl, seconds=seconds, wrong=wrong) for impl, seconds, wrong in timings],
    )
