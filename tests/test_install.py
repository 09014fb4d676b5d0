"""What setup.cfg declares, and life without the optional extras."""

import ast
import configparser
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from setuptools import find_packages

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.hub.requirements import KENLM_REQUIREMENTS, SEARCH_REQUIREMENTS

ROOT = Path(__file__).parents[1]
WITH_A_FILTER = ROOT / "tests" / "released" / "format_1" / "paper"


def declared(extra=None):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lines = setup["options.extras_require"][extra] if extra else setup["options"]["install_requires"]
    return {Requirement(line) for line in lines.splitlines() if line}


def names(requirements):
    return {canonicalize_name(requirement.name) for requirement in requirements}


def imported_libraries():
    folders = [ROOT, *(ROOT / package.replace(".", "/") for package in find_packages(str(ROOT)))]
    for file in {file for folder in folders for file in folder.glob("*.py")} - {ROOT / "setup.py"}:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name.partition(".")[0], file) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0], file


def test_every_imported_library_is_declared_and_an_extra_s_is_imported_only_where_it_is_needed():
    distributions = packages_distributions()
    extras = {ROOT / "serving": "demo", ROOT / "generation" / "dull_filter.py": "filter"}
    for library, file in set(imported_libraries()):
        if library not in {*sys.stdlib_module_names, "pgchat"}:
            extra = extras.get(file) or extras.get(file.parent)
            allowed = names(declared() | declared(extra))
            assert allowed & set(map(canonicalize_name, distributions.get(library, [library]))), (
                f"{file} imports {library}"
            )


def test_every_dependency_has_a_tested_version_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    for requirement in declared() | declared("demo") | declared("filter"):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_exported_repos_ask_for_the_declared_versions():
    assert set(map(Requirement, SEARCH_REQUIREMENTS)) <= declared()
    assert set(map(Requirement, KENLM_REQUIREMENTS)) == declared("filter")


def test_without_kenlm_only_a_model_with_a_filter_is_refused_and_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert load_pipeline(WITH_A_FILTER.with_name("matching"))({"history": "Hello", "document": ""})["reply"]
    with pytest.raises(ValueError, match="needs KenLM"):
        load_pipeline(WITH_A_FILTER)
    capsys.readouterr()
    assert main(["chat", "--model", str(WITH_A_FILTER), "--say", "Hello"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert 'pip install ".[filter]"' in line
