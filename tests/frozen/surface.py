"""Usage: surface.py LIBRARY CXX [LIST]

Lists what a program depends on: symbols, sizes, offsets, enumerators, macros and declarations.
With a LIST from an earlier release, it fails for each line of that which no longer holds.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from declarations import declarations

INCLUDE = Path(__file__).resolve().parents[2] / "include"
SOURCE = "#include <primjit/primjit.h>\n#include <primjit/primjit.hpp>\n"


def output(*command):
    return subprocess.run(command, input=SOURCE, text=True, check=True, stdout=subprocess.PIPE).stdout


def symbols(library):
    for line in output("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines():
        _, kind, name = line.split(" ", 2)
        # Whether an inline function is emitted depends on the compiler.
        if kind == "T" and "::unstable::" not in name:
            yield "symbol " + name.replace("std::__cxx11::", "std::")


def debug_entries(compiler):
    """Each entry of the headers' debugging information, as a dict with its parent and children."""
    with tempfile.NamedTemporaryFile() as compiled:
        flags = ["-gdwarf-4", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled.name]
        output(*compiler, *flags, "-femit-class-debug-always" if is_gcc(compiler) else "-fstandalone-debug")
        text = output("readelf", "--debug-dump=info", compiled.name)
    entries, path = {}, []
    for line in text.splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: .*DW_TAG_(\w+)", line):
            del path[int(start[1]) :]
            entry = entries[f"<0x{start[2]}>"] = defaultdict(str, tag=start[3], children=[])
            if path:
                entry["parent"] = path[-1]
                path[-1]["children"].append(entry)
            path.append(entry)
        elif field := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*?\): )?(.*)", line):
            path[-1][field[1]] = field[2].strip()
    return entries


def is_gcc(compiler):
    return "__clang__" not in output(*compiler, "-E", "-dM")


def full_name(entry):
    outer = entry["parent"]
    return entry["name"] if outer["tag"] == "compile_unit" else f"{full_name(outer)}::{entry['name']}"


def members(entry, entries):
    for child in entry["children"]:
        if child["tag"] == "enumerator":
            yield f"{child['name']}={int(child['const_value'], 0)}"
        elif child["tag"] == "member" and child["data_member_location"] and child["name"][:5] != "_vptr":
            place = int(child["data_member_location"], 0)
            if not child["name"].endswith("_") and child["name"] != "reserved":
                yield f"{child['name']}@{place}"
            inner = entries.get(child["type"])
            if inner and inner["tag"] == "structure_type" and not inner["name"]:
                yield from (f"{child['name']}.{each}" for each in members(inner, entries))


def layouts(compiler):
    entries = debug_entries(compiler)
    for entry in entries.values():
        is_alias = entry["tag"] == "typedef"
        body = entries.get(entry["type"]) if is_alias else entry
        if not body or body["tag"] not in ("structure_type", "class_type", "enumeration_type"):
            continue
        name = full_name(entry)
        if body["byte_size"] and entry["name"] and name.startswith("primjit_" if is_alias else "primjit::"):
            yield f"type {name} size={int(body['byte_size'], 0)} {' '.join(members(body, entries))}".strip()


def macros(compiler):
    for name, value in re.findall(
        r"#define (PRIMJIT_(?:ARG|MEMORY|MAX)\S*) (.*)", output(*compiler, "-E", "-dM")
    ):
        yield f"macro {name}" if "_MAX_" in name else f"macro {name} {value}"  # Limits may rise.


def facts(line):
    """A type may gain members, so each is a fact of its own."""
    kind, name, *rest = line.split()
    return {f"{name} {each}" for each in rest} if kind == "type" else {line}


if __name__ == "__main__":
    cxx = [sys.argv[2], "-xc++", "-std=c++20", f"-I{INCLUDE}", "-"]
    declared = {f"source {each}" for each in declarations(output(*cxx, "-E"))}
    lines = sorted({*symbols(sys.argv[1]), *layouts(cxx), *macros(cxx), *declared})
    if len(sys.argv) == 3:
        print("\n".join(lines))
    else:
        frozen = set().union(*map(facts, Path(sys.argv[3]).read_text().splitlines()))
        assert frozen
        broken = frozen.difference(*map(facts, lines))
        sys.exit("\n".join(f"no longer holds: {each}" for each in sorted(broken)) or None)
