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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
def test_pytorchs_tensors_run_on_its_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b = torch.randn(300, 200, device="cuda"), torch.randn(200, 100, device="cuda")
        assert_close(pj.matmul(a, b, post_ops="relu").cpu(), (a.cpu() @ b.cpu()).relu())
