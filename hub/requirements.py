"""The `requirements.txt` of an exported repo."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

REQUIREMENTS_NAME = "requirements.txt"
# These repeat setup.cfg, and a test compares them. transformers enforces the search's requirements when it
# loads the search, so they are ranges: exact versions would lock most users out.
SEARCH_REQUIREMENTS = ("pydantic>=2.11.10,<3", "torch>=2.11,<3", "transformers>=5.24.1,<6")
KENLM_REQUIREMENTS = (
    'kenlm>=0.3,<0.4;python_version<"3.13"',
    'ufal.kenlm>=26.4.1,<27;python_version>="3.13"',
)
_distributions = cache(packages_distributions)


def model_requirements(code: Path, has_filter: bool) -> list[str]:
    """The installed version of each library that the modules in `code` import, and KenLM for a filter."""
    imported = {name for file in code.glob("*.py") for name in _imports(file)}
    imported -= {*sys.stdlib_module_names, "kenlm"}
    if missing := imported - _distributions().keys():
        raise ValueError(
            f"the exported code needs {', '.join(sorted(missing))}; "
            'in the source folder, run: pip install ".[demo]"'
        )
    names = sorted({name for module in imported for name in _distributions()[module]}, key=str.lower)
    # PyPI has no local builds, such as torch 2.13.0+cpu.
    pins = [f"{name}=={version(name).partition('+')[0]}" for name in names]
    return [*pins, *KENLM_REQUIREMENTS] if has_filter else pins


def write_requirements(folder: Path, requirements: Iterable[str]) -> None:
    (folder / REQUIREMENTS_NAME).write_text("".join(f"{line}\n" for line in requirements), encoding="utf-8")


def _imports(file: Path) -> Iterator[str]:
    """Unlike transformers' `get_imports`, this includes the imports inside a `try`."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
