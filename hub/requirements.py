"""A `requirements.txt` from what the code imports, so that the two cannot drift apart."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

REQUIREMENTS_NAME = "requirements.txt"
_distributions = cache(packages_distributions)


def write_requirements(folder: Path, code: Path, relation: str = "==") -> None:
    """Tie each library that the modules in `code` import to its installed version."""
    imported = {name for file in code.glob("*.py") for name in _imports(file)} - sys.stdlib_module_names
    if missing := imported - _distributions().keys():
        raise ValueError(f"the exported code needs {', '.join(sorted(missing))}; install pgchat[demo]")
    names = sorted({name for module in imported for name in _distributions()[module]}, key=str.lower)
    # PyPI has no local builds, such as torch 2.13.0+cpu.
    lines = [f"{name}{relation}{version(name).partition('+')[0]}\n" for name in names]
    (folder / REQUIREMENTS_NAME).write_text("".join(lines), encoding="utf-8")


def _imports(file: Path) -> Iterator[str]:
    """transformers' own `get_imports` passes over whatever stands in a `try`."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
