"""The dull-reply filter at the end of a run. New weights have new dull replies, so an old filter is stale."""

from pathlib import Path
from typing import Any

from ..data_scripts.preparation.builder import TRAIN
from ..data_scripts.preparation.prepared import PreparedData
from ..generation.dull_filter import DullFilter, import_kenlm
from ..recipes.recipe import Recipe
from .filter_fitting import add_filter


def with_filter_decided(recipe: Recipe, inherited: DullFilter | None) -> Recipe:
    """An inherited filter is refitted. It keeps its rule and weight, unless the recipe sets them."""
    if recipe.training.fit_filter == "always":
        import_kenlm()  # Fail before the run, not at its end.
    if recipe.training.fit_filter == "never" or inherited is None:
        return recipe
    return recipe.replace(
        training=recipe.training.replace(fit_filter="always"),
        dull_filter=recipe.dull_filter.with_defaults(rule=inherited.rule, weight=inherited.weight),
    )


def fit_final_filter(recipe: Recipe, data: PreparedData, folder: Path, device: str) -> dict[str, Any]:
    """From evenly spaced training rows, since a small dataset has too few validation rows."""
    rows = data.manifest["splits"][TRAIN]["kept"]
    count = min(rows, recipe.training.filter_samples)
    wanted = {number * rows // count for number in range(count)}
    chosen = [sample for number, sample in enumerate(data.samples(TRAIN)) if number in wanted]
    return add_filter(folder, chosen, recipe.dull_filter, True, device)
