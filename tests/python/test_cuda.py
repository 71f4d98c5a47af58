"""CUDA tensors. Under `make test` the driver is the stand-in, and PyTorch's own need a real GPU."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
import torch
from support import assert_close, run_python

import primjit as pj

STAND_IN = os.environ.get("PRIMJIT_TEST_STAND_IN")
needs_stand_in = pytest.mark.skipif(not STAND_IN, reason="PRIMJIT_TEST_STAND_IN does not name its folder")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")

PRODUCT = """
import numpy as np, primjit as pj

class Foreign:
    def __init__(self, array):
        self.memory = pj.reorder(array, device="cuda")
    def __dlpack__(self, **options):
        return self.memory.__dlpack__(**options)
    def __dlpack_device__(self):
        return self.memory.__dlpack_device__()

a, b = np.arange(12, dtype="f4").reshape(3, 4) - 5, np.arange(20, dtype="f4").reshape(5, 4).T
x, out = Foreign(a), Foreign(np.zeros((3, 5), "f4"))
assert x.__dlpack_device__() == (2, 0) and pj.as_memory(x).address == x.memory.address
pj.matmul(x, Foreign(b), post_ops="relu", out=out)
assert (np.from_dlpack(pj.reorder(out, device="cpu")) == np.maximum(a @ b, 0)).all()
assert pj.softmax(x).device == "cuda:0"
try:
    pj.matmul(x, b)
except ValueError as error:
    print(error)
print(open("/proc/self/maps").read())
"""


@needs_stand_in
def test_tensors_pass_through_dlpack():
    assert "weights" in run_python("-c", PRODUCT, LD_LIBRARY_PATH=STAND_IN).splitlines()[0]


@needs_stand_in
def test_nvrtc_is_found_in_a_wheel_beside_ours(tmp_path):
    shutil.copytree(Path(pj.__file__).parent, tmp_path / "primjit")
    (wheel,) = Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib/libnvrtc.so.1?")
    (tmp_path / "nvidia/cu13").mkdir(parents=True)
    (tmp_path / "nvidia/cu13/lib").symlink_to(wheel.parent)
    # A toolkit on the library path would come first, so the loader may not use its cache.
    blocked = {
        "LD_LIBRARY_PATH": STAND_IN,
        "PYTHONPATH": str(tmp_path),
        "VIRTUAL_ENV": "",
        "CONDA_PREFIX": "",
    }
    loader = "/lib64/ld-linux-x86-64.so.2"
    assert str(wheel) in run_python("-c", PRODUCT, loader=[loader, "--inhibit-cache"], **blocked)


def written_late(values):
    """A tensor that has the values only once the current stream has waited for some 50 ms."""
    source = values.cuda()
    tensor = torch.zeros_like(source)
    torch.cuda._sleep(100_000_000)
    return tensor.copy_(source)


@needs_gpu
def test_pytorchs_tensors_run_on_its_current_stream():
    a, b = torch.randn(300, 200), torch.randn(200, 100)
    weights = b.cuda()
    pj.matmul(a.cuda(), weights, post_ops="relu")  # Loading a kernel would wait for the device.
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_close(pj.matmul(written_late(a), weights, post_ops="relu").cpu(), (a @ b).relu())


@needs_gpu
def test_a_memory_is_exported_after_any_streams_work():
    values = torch.randn(64, 33)
    with torch.cuda.stream(torch.cuda.Stream()):
        memory = pj.as_memory(written_late(values))
    assert torch.equal(torch.from_dlpack(memory).cpu(), values)


@needs_gpu
@pytest.mark.parametrize("device", [(1, 0), (2, 0)])
def test_dlpack_copies_to_either_device(device):
    values = torch.randn(5, 7).cuda().T
    copy = torch.from_dlpack(pj.as_memory(values).__dlpack__(dl_device=device, copy=True))
    assert copy.is_cuda == (device[0] == 2) and copy.data_ptr() != values.data_ptr()
    assert torch.equal(copy.cpu(), values.cpu())


@needs_gpu
def test_pytorchs_graph_captures_a_call():
    a, b = torch.zeros(96, 64, device="cuda"), torch.randn(64, 80, device="cuda")
    pj.matmul(a, b)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = pj.matmul(a, b)
    a.normal_()
    graph.replay()
    assert_close(result.cpu(), a.cpu() @ b.cpu())
