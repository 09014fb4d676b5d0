"""The package's modules as the one flat folder that transformers can load as remote code.

`generation/search.py` becomes `generation_search.py`, and imports are rewritten to match. A flat copy
flattens to itself, so code that was loaded from a repo can save that repo again. This module is copied
into every repo too.
"""

import re
from collections.abc import Mapping
from pathlib import Path

_ROOT = Path(__file__).parent
# transformers also finds relative imports with a regular expression, so this sees the ones that it sees.
_RELATIVE_IMPORT = re.compile(r"^(?P<opening>[ \t]*from )(?P<dots>\.+)(?P<module>[\w.]*)(?= import )", re.M)


def flatten(entry: str, root: Path = _ROOT) -> dict[str, str]:
    """File names and flat sources of the module `entry`, such as "generation.search", and all it imports."""
    sources: dict[str, str] = {}
    modules: dict[str, tuple[str, ...]] = {}

    def add(module: tuple[str, ...]) -> str:
        name, path = "_".join(module), root / f"{'/'.join(module)}.py"
        if not path.is_file():
            raise ValueError(f"remote code can import only modules, and {'.'.join(module)!r} is not one")
        if name not in modules:
            modules[name] = module
            sources[f"{name}.py"] = _RELATIVE_IMPORT.sub(
                lambda found: f"{found['opening']}.{add(_imported(module, found))}",
                path.read_text(encoding="utf-8"),
            )
        elif modules[name] != module:
            raise ValueError(f"{'.'.join(module)} and {'.'.join(modules[name])} would both become {name}.py")
        return name

    add(tuple(entry.split(".")))
    return sources


def tie(sources: dict[str, str], module: str, to: str) -> None:
    """Add an import that never runs, so that transformers copies `to` whenever it copies `module`."""
    note = f"\n\nif False:  # Never runs; transformers copies the files named so.\n    from .{to} import *\n"
    sources[f"{module}.py"] = sources[f"{module}.py"].removesuffix(note) + note


def write_sources(sources: Mapping[str, str], folder: Path) -> None:
    if folder.resolve() == _ROOT.resolve():
        raise ValueError(f"{folder} holds pgchat's own code, which saving there would overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (folder / name).write_text(source, encoding="utf-8")


def _imported(importer: tuple[str, ...], found: re.Match[str]) -> tuple[str, ...]:
    package = importer[: -len(found["dots"])]
    return (*package, *found["module"].split(".")) if found["module"] else package
