"""Rows of a `datasets` dataset, named `hf:OWNER/NAME[:CONFIG][:SPLIT]` or in a folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

PREFIX = "hf:"


def is_dataset(source: Path) -> bool:
    return str(source).startswith(PREFIX) or source.is_dir()


def dataset_rows(source: Path) -> tuple[Iterable[dict[str, Any]], bool]:
    """The rows, and whether they come from CSV files. A lone suffix is the split."""
    import datasets

    name, *rest = [str(source)] if source.is_dir() else source.as_posix().removeprefix(PREFIX).split(":")
    if len(rest) > 2:
        raise ValueError(f"expected {PREFIX}OWNER/NAME, optionally with :SPLIT or :CONFIG:SPLIT")
    config, split = [None, None, *rest][-2:]
    try:
        if any(Path(name, saved).is_file() for saved in ("state.json", "dataset_dict.json")):
            splits, is_csv = datasets.load_from_disk(name), False
        else:
            is_csv = datasets.load_dataset_builder(name, config).name == "csv"
            options = _as_text(name, config) if is_csv else {}
            # A folder is streamed, so that no cache outlives an edit.
            splits = datasets.load_dataset(name, config, streaming=Path(name).is_dir(), **options)
    except (OSError, datasets.exceptions.DatasetsError) as error:
        raise ValueError(f"the dataset cannot be loaded: {error.__cause__ or error}") from error
    if not isinstance(splits, dict):
        return splits, is_csv
    if split is None and len(splits) == 1:
        (split,) = splits
    if split not in splits:
        example = ":".join(filter(None, [PREFIX + name, config, str(next(iter(splits)))]))
        raise ValueError(f"name one of its splits ({', '.join(map(str, splits))}), as in {example}")
    return splits[split], is_csv


def _as_text(name: str, config: str | None) -> dict[str, Any]:
    """Options under which the cells of CSV files stay as written: "NA" and "007" are replies."""
    import datasets

    some_split, *_ = datasets.load_dataset(name, config, streaming=True).values()
    columns = dict.fromkeys(next(iter(some_split), ()), datasets.Value("string"))
    return {"keep_default_na": False, "features": datasets.Features(columns)}
