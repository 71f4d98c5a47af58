"""Compares pretrained models on primjit with eager PyTorch, Inductor and ONNX Runtime."""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import runner
import zoo

MAX_ERROR = 1e-4


def compare(name: str, args: argparse.Namespace) -> tuple[dict[str, float], float]:
    """Prints one model's table. Gives each engine's time, and primjit's error."""
    with contextlib.ExitStack() as stack:
        workers, starts = {}, {}
        for engine in ("eager", "primjit", *args.peers):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            workers[engine] = stack.enter_context(
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            )
            starts[engine] = (
                workers[engine].submit(runner.start, name, engine, args.tokens, args.threads, folder).result()
            )
        rounds: dict[str, list[float]] = {engine: [] for engine in workers}
        for _ in range(args.rounds):
            for engine, worker in workers.items():
                time.sleep(0.2)  # The threads of the one before stop spinning.
                rounds[engine].append(worker.submit(runner.measure, 0.5).result())
        share, report = workers["primjit"].submit(runner.report).result()
    times = {engine: statistics.median(seconds) for engine, seconds in rounds.items()}
    print(f"\n{name}: {share:.1%} of primjit's time is inside primitives")
    print(f"  {'engine':16}{'ms':>9}{'/ primjit':>11}{'first call, s':>15}{'error':>10}")
    for engine, (first, error) in starts.items():
        ms, ratio = times[engine] * 1e3, times[engine] / times["primjit"]
        print(f"  {engine:16}{ms:9.1f}{ratio:11.2f}{first:15.1f}{error:10.1e}", flush=True)
    if args.report:
        print(report)
    return times, starts["primjit"][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=zoo.DEFAULTS, help="names on the Hugging Face hub")
    parser.add_argument("--peers", nargs="*", choices=runner.ENGINES[2:], default=runner.ENGINES[2:])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=int, default=128, help="the length of a text")
    parser.add_argument("--rounds", type=int, default=7, help="how often the engines take turns")
    parser.add_argument("--report", action="store_true", help="also list what ran each node")
    args = parser.parse_args()
    results = [compare(name, args) for name in args.models]
    print(f"\nGeometric means of the time over primjit's, on {args.threads} threads")
    for label, engines in {
        "eager": ["eager"],
        **{peer: [peer] for peer in args.peers},
        "the best peer": args.peers,
    }.items():
        if engines:
            ratios = (min(times[engine] for engine in engines) / times["primjit"] for times, _ in results)
            print(f"  {label:16}{statistics.geometric_mean(ratios):9.2f}")
    if not all(error <= MAX_ERROR for _, error in results):
        raise SystemExit(f"primjit's error is above {MAX_ERROR}")


if __name__ == "__main__":
    main()
