"""The package as pip installed it, outside the checkout."""

import ast
import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support import run_python

import primjit as pj

ROOT = Path(__file__).parents[2]
PACKAGE = Path(pj.__file__).parent


def test_the_command_runs_and_passes_its_status_on():
    command = Path(sys.executable).with_name("primjit")
    assert metadata.version("primjit") == pj.__version__
    assert pj.__version__ in subprocess.check_output([command, "info"], text=True, cwd="/")
    assert subprocess.run([command, "nonsense"], capture_output=True).returncode == 2


def test_only_the_usual_libraries_come_from_the_system():
    for program in (pj._native.__file__, PACKAGE / "bin/primjit"):
        found = re.findall(r"(\S+)\.so\S* => (\S+)", subprocess.check_output(["ldd", program], text=True))
        outside = {name for name, path in found if not path.startswith(str(PACKAGE))}
        assert "libc" in outside
        assert outside <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++", "libz"}
    assert pj.Backend(name="llvm", unavailable="") in pj.backends()


def test_importing_needs_no_other_package():
    run_python("-c", "import sys, primjit; assert not {'numpy', 'torch'} & set(sys.modules)")


@pytest.mark.parametrize(
    "setup",
    [
        "x = np.ones((256, 256), np.float32)",
        "x = np.ones((9, 9)); pj.set_cache_capacity(0)",
        "x = np.ones((9, 9)); pj.set_verbose(True); pj.set_verbose_callback(lambda line: time.sleep(0.01))",
    ],
    ids=["executing", "compiling", "logging"],
)
def test_a_daemon_thread_may_be_inside_a_call_at_exit(setup):
    # The object keeps Python ending for long enough that the thread asks for the GIL.
    run_python(
        "-c",
        f"import sys, threading, time, numpy as np, primjit as pj\n{setup}\n"
        "class Slow:\n    def __del__(self, sleep=time.sleep): sleep(0.3)\n"
        "sys.slow, started = Slow(), threading.Event()\n"
        "def work():\n    while True: pj.matmul(x, x), started.set()\n"
        "threading.Thread(target=work, daemon=True).start()\n"
        "started.wait()",
    )


def test_the_back_end_is_found_by_its_name():
    run_python(
        "-c",
        "import sys, torch\n"
        "assert torch.compile(lambda x: x * 2, backend='primjit')(torch.ones(2)).tolist() == [2, 2]\n"
        "assert 'primjit.torch' in sys.modules",
    )


def test_the_stub_has_the_names_of_the_native_module():
    stub = ast.parse((PACKAGE / "_native.pyi").read_text())

    def compare(tree, native):
        declared = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        assert {n for n in declared if n[0] != "_"} == {n for n in vars(native) if n[0] != "_"}
        for name, node in declared.items():
            if isinstance(node, ast.ClassDef):
                compare(node, getattr(native, name))

    compare(stub, pj._native)
    assert (PACKAGE / "py.typed").exists()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_code_runs(page, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    model = "import os, torch\nmodel, x = torch.nn.Linear(8, 8).eval(), torch.ones(2, 8)\n"
    assert "x64:" in run_python("-c", f"{model}os.chdir({str(tmp_path)!r})\n{code}")


def test_two_ranks_share_a_tuning_file_and_the_disk_cache(tmp_path):
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    output = run_python(*launch, ROOT / "examples/sharded.py", tmp_path, GLOO_SOCKET_IFNAME="lo")
    first, second = sorted(re.findall(r"rank (\d): (.*); disk cache: (\d+) hits, (\d+) misses", output))
    assert first[1] == second[1]
    assert int(first[3]) > 0
    assert int(second[2]) > 0 == int(second[3])
    assert len(json.loads((tmp_path / "tuning.json").read_text())["entries"]) >= 3
