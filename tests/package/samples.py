"""Usage: samples.py COMMAND CC CXX. Compiles the manual's C and C++, and tries its `primjit` lines."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The page on the architecture shows code from inside the library.
PAGES = [ROOT / "README.md", *(page for page in (ROOT / "docs").glob("*.md") if page.stem != "architecture")]
# What the samples take for granted. Each block sees those before it on its page.
GIVEN = {
    "c": "#include <primjit/primjit.h>\n#include <stdio.h>\nextern primjit_engine_t engine;\n",
    "cpp": """#include <primjit/primjit.hpp>
#include <iostream>
namespace pj = primjit;
extern const pj::Engine cpu;
extern const pj::Stream stream;
extern const pj::PrimitiveDesc pd;
extern const pj::Memory x, y, dx, dy, weights;
extern void *input, *output, *filters, *nibbles, *halves, *cuda_stream, *device_pointer;
""",
}


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def compile_samples(language, compiler):
    source = GIVEN[language]
    for number, page in enumerate(PAGES):
        own = [re.sub(r"^#include.*", "", block, flags=re.MULTILINE) for block in blocks(page, language)]
        source += (
            f'#line 1 "{page.name}"\nvoid page{number}(void) {{{"{".join(own)}{"}" * max(len(own), 1)}\n'
        )
    assert "primitive" in source.lower()
    subprocess.run(
        [*compiler, "-fsyntax-only", f"-I{ROOT}/include", "-"], input=source, text=True, check=True
    )


def try_commands(command):
    lines = [line.strip() for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    timed = [shlex.split(line)[2:] for line in lines if re.match(r"primjit (bench|tune) (?!.*model)", line)]
    assert timed
    # `explain` reads the same problems, and takes no time over them.
    for words in timed:
        problem = [word for word in words if not word.startswith(("--check", "--output", "--report"))]
        subprocess.run([command, "explain", *problem], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "tests/fuzz/seeds/log/kinds", Path(folder) / "model.log")
        for line in lines:
            if re.match(r"primjit (dump|replay|explain) ", line):
                subprocess.run(
                    [command, *shlex.split(line)[1:]], cwd=folder, stdout=subprocess.DEVNULL, check=True
                )


if __name__ == "__main__":
    _, primjit, cc, cxx = sys.argv
    compile_samples("c", [cc, "-xc", "-std=c99"])
    compile_samples("cpp", [cxx, "-xc++", "-std=c++20"])
    try_commands(primjit)
