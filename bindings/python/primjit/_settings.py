"""Settings and counters of the process. A change applies to descriptors made afterwards."""

import atexit
import os
from dataclasses import dataclass
from typing import TypeAlias

from . import _native

PathLike: TypeAlias = str | os.PathLike[str]

# Grows whenever a request may get another implementation than before, for those who keep primitives.
generation = 0

atexit.register(_native.set_verbose_callback, None)


@dataclass(frozen=True)
class CacheCounters:
    hits: int
    misses: int
    evictions: int
    entries: int
    bytes: int


@dataclass(frozen=True)
class CacheStats:
    descriptors: CacheCounters
    primitives: CacheCounters
    kernels: CacheCounters
    disk: CacheCounters


def cache_stats() -> CacheStats:
    return CacheStats(*(CacheCounters(*level) for level in _native.cache_stats()))


@dataclass(frozen=True)
class Backend:
    name: str
    unavailable: str
    """Why it cannot run here; empty if it can."""


def backends() -> list[Backend]:
    return [Backend(*each) for each in _native.backends().items()]


def choices_changed() -> None:
    global generation
    generation += 1


def set_max_cpu_isa(isa: str) -> None:
    """One of "baseline", "avx2" and "avx512"."""
    _native.set_max_cpu_isa(isa)
    choices_changed()


def set_tuning_file(path: PathLike | None) -> None:
    """Reads the file now. Raises, and changes nothing, if it is missing or damaged."""
    _native.set_tuning_file(path or "")
    choices_changed()


def set_cache_directory(path: PathLike | None) -> None:
    """The folder that keeps what LLVM and NVRTC compile, for later processes."""
    _native.set_cache_directory(path or "")
