"""What was written against a release. Run by itself, this prints the list for a new one."""

import inspect
import re
import typing
from pathlib import Path

import pytest
from support import run_python

import primjit as pj
import primjit.torch

RELEASES = sorted((Path(__file__).parents[1] / "frozen").glob("[0-9]*"))
PROTOCOLS = {"__call__", "__iter__", "__array__", "__dlpack__", "__dlpack_device__"}


def parameters(function):
    """Those that a caller may give by position have their number."""
    native = getattr(function.__init__ if inspect.isclass(function) else function, "__nb_signature__", None)
    if native:
        text, _, defaults = native[0]
        for position, name in enumerate(re.findall(r"(\w+): ", text)):
            default = re.search(rf"\b{name}: [^=:]*= \\=?(\d+)", text)
            place = name if re.search(rf"\*, .*\b{name}: ", text) else f"{position}:{name}"
            yield f"{place}={defaults[int(default[1])]!r}" if default else place
        return
    every = inspect.signature(function).parameters.values()
    for position, each in enumerate(every):
        name = each.name if each.kind >= each.KEYWORD_ONLY else f"{position}:{each.name}"
        is_plain = isinstance(each.default, int | float | str | tuple | None)
        if not each.name.startswith("_"):
            yield f"{name}={each.default!r}".replace(" ", "") if is_plain else name


def surface():
    for module in (pj, primjit.torch):
        for name in module.__all__:
            value, whole = getattr(module, name), f"{module.__name__}.{name}"
            if typing.get_origin(value) is typing.Literal:
                yield whole, list(typing.get_args(value))
            elif typing.is_typeddict(value):
                yield whole, list(value.__annotations__)
            elif inspect.isclass(value) and value.__module__.startswith("primjit"):
                bases = [f"is:{base.__name__}" for base in value.__mro__[1:-1] if base.__name__[0] != "_"]
                yield whole, [*bases, *(parameters(value) if "__init__" in vars(value) else [])]
                for member, attribute in vars(value).items():
                    if (member in PROTOCOLS or not member.startswith("_")) and inspect.isroutine(attribute):
                        yield f"{whole}.{member}", list(parameters(attribute))
                    elif not member.startswith("_") and inspect.isdatadescriptor(attribute):
                        yield f"{whole}.{member}", []
            else:
                yield (
                    whole,
                    list(parameters(value))
                    if inspect.isfunction(value) or hasattr(value, "__nb_signature__")
                    else [],
                )


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_names_parameters_and_defaults_stay(release):
    now = dict(surface())
    lines = (release / "python.txt").read_text().splitlines()
    assert lines
    for name, *parts in map(str.split, lines):
        assert set(parts) <= set(now[name]), name


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_program_keeps_working(release):
    assert run_python(release / "program.py").strip() == "right"


if __name__ == "__main__":
    print("\n".join(" ".join([name, *parts]) for name, parts in surface()))
