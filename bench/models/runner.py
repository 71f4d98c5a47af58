"""One model on one engine, in a process of its own, so that no engine meets another's threads or caches."""

import contextlib
import io
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import zoo

import primjit.torch

ENGINES = ["eager", "primjit", "inductor", "inductor-frozen", "onnxruntime"]

_call: Callable[[], Any]


def _onnx_call(model: torch.nn.Module, x: torch.Tensor, threads: int, folder: Path) -> Callable[[], Any]:
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x.numpy()})[0]


def start(name: str, engine: str, tokens: int, threads: int, folder: Path) -> tuple[float, float]:
    """The seconds up to the first result, with empty caches, and its relative L2 distance from eager's."""
    global _call
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = str(folder)
    os.environ.pop("PRIMJIT_CACHE_DIR", None)
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model, x = zoo.load(name, tokens)
    expected = model(x).double()
    begin = time.perf_counter()
    if engine == "onnxruntime":
        _call = _onnx_call(model, x, threads, folder)
    else:
        options: Any = {"freezing": True} if engine == "inductor-frozen" else None
        backend = engine.removesuffix("-frozen")
        compiled = model if engine == "eager" else torch.compile(model, backend=backend, options=options)

        def _call() -> Any:
            return compiled(x)

    result = _call()
    seconds = time.perf_counter() - begin
    return seconds, float((torch.as_tensor(result) - expected).norm() / expected.norm())


def measure(seconds: float) -> float:
    """The median of the calls that fit into this time, and of three at least, after one that warms up."""
    _call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        begin = time.perf_counter()
        _call()
        times.append(time.perf_counter() - begin)
    return statistics.median(times)


def report() -> tuple[float, str]:
    median = sorted((primjit.torch.report(_call) for _ in range(5)), key=lambda each: each.share)[2]
    return median.share, str(median)
