"""Checks that the folders include only what the table in docs/architecture.md allows, and that no type is
defined twice."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The folders in which a library's headers may be included.
WRAPPERS = {
    "xbyak": ("jit/x64",),
    "llvm": ("jit/llvm",),
    "oneapi": ("bindings/dnnl", "bench"),
    "nanobind": ("bindings/python",),
    "cuda.h": ("bench",),
    "cuda_": ("bench",),
}


def read_table():
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    table = {}
    for folder, allowed in re.findall(r"^\| `(\S+)/` \|.*\| (.*) \|$", section, re.MULTILINE):
        table[folder] = set(table) if allowed == "all of the above" else set(re.findall(r"`(\S+)`", allowed))
    return table


def owner(path, table):
    return max((folder for folder in table if path.startswith(folder + "/")), key=len, default=None)


def breaches(table):
    for top in {folder.split("/")[0] for folder in table}:
        for file in (ROOT / top).rglob("*.[ch]*"):
            path = file.relative_to(ROOT).as_posix()
            if file.suffix not in (".c", ".h", ".cpp", ".hpp"):
                continue
            folder = owner(path, table)
            if folder is None:
                yield f"{path} is in no folder of the table"
                continue
            for header in re.findall(r'^#include ["<](\S+)[">]', file.read_text(), re.MULTILINE):
                if (ROOT / header).is_file():
                    fits = owner(header, table) in table[folder] | {folder}
                else:
                    fits = all(folder in where for name, where in WRAPPERS.items() if header.startswith(name))
                if not fits:
                    yield f"{path} may not include {header}"


def twins():
    """Two types of one name in one namespace link without an error, and share their constructors."""
    seen = {}
    for top in ("cache", "runtime", "jit", "measure", "primitives"):
        for file in sorted((ROOT / top).rglob("*.hpp")):
            namespace = ""
            for word, name in re.findall(r"^(namespace|struct|class) ([\w:]+) [:{]", file.read_text(), re.M):
                if word == "namespace":
                    namespace = name
                elif seen.setdefault((namespace, name), file) != file:
                    yield f"{namespace}::{name} is defined in {seen[namespace, name]} and in {file}"


if __name__ == "__main__":
    folders = read_table()
    assert len(folders) > 10, "the table was not understood"
    sys.exit("\n".join(sorted([*breaches(folders), *twins()])) or None)
