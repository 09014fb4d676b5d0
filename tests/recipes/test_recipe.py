import pytest

from pgchat import PGChatConfig
from pgchat.generation.settings import PAPER_SETTINGS, stored_config
from pgchat.recipes.recipe import RECIPES, Recipe


def test_the_paper_recipe_is_table_2_and_the_defaults():
    paper = Recipe.load("paper")
    assert paper.training == Recipe().training
    assert (paper.training.batch_size, paper.training.learning_rate, paper.training.max_grad_norm) == (
        128,
        5e-4,
        2,
    )
    assert (paper.data.vocab_size, paper.data.min_count, paper.data.max_fact_tokens) == (100_000, 5, 500)
    assert (paper.dull_filter.rule, paper.dull_filter.threshold) == ("threshold", -35)
    assert paper.generation == PAPER_SETTINGS | {"projection": "float32"}
    assert PGChatConfig(**paper.model) == PGChatConfig()


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_recipes_are_valid_and_survive_saving(path, tmp_path):
    recipe = Recipe.load(path)
    stored_config(recipe.generation).validate(strict=True)
    recipe.save(tmp_path / "copy.yaml")
    assert Recipe.load(tmp_path / "copy.yaml") == recipe


def test_yaml_s_quirks_are_read_as_meant_and_flags_override(tmp_path):
    (tmp_path / "r.yaml").write_text("training: {learning_rate: 1e-3, mixed_precision: no, seed: 4}")
    settings = Recipe.load(tmp_path / "r.yaml").training.overridden({"seed": 0, "epochs": None, "out": "x"})
    assert (settings.learning_rate, settings.mixed_precision, settings.seed, settings.epochs) == (
        0.001,
        "no",
        0,
        20,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trainer: {}", "no setting 'trainer'"),
        ("training: {batchsize: 4}", "no setting 'batchsize'"),
        ("training: {batch_size: 0}", "batch_size must be at least 1"),
        ("training: {epochs: many}", "training.epochs must be a whole number, not 'many'"),
        ("training: {epochs: true}", "epochs must be a whole number"),
        ("training: {learning_rate: .nan}", "learning_rate must be at least 0"),
        ("training: {warmup_fraction: 0.6, decay_fraction: 0.6}", "add up to at most 1"),
        ("training: {1: 2}", "`training` has no setting '1'; it takes batch_size"),
        ("training: 3", "training must be a mapping"),
        ("[]", "the recipe must be a mapping"),
        ("dull_filter: {rule: best}", "rule must be 'rerank' or 'threshold'"),
        ("generation: {num_beams: 0}", "generation: num_beams must be at least 1"),
        ("data: [", "line 1"),
    ],
)
def test_a_bad_recipe_names_the_file_and_the_setting(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"r\.yaml: .*{message}.*$"):
        Recipe.load(tmp_path / "r.yaml")


def test_a_recipe_knows_which_values_it_set(tmp_path):
    (tmp_path / "r.yaml").write_text("choice:\ndull_filter: {rule: rerank}")
    recipe = Recipe.load(tmp_path / "r.yaml").replace(model={})
    assert recipe.choice.given() == {}
    assert recipe.dull_filter.overridden({"top_n": 10}).given() == {"rule": "rerank", "top_n": 10}


def test_a_recipe_extends_a_bundled_one_setting_by_setting(tmp_path):
    (tmp_path / "r.yaml").write_text("extends: paper\ndull_filter: {threshold: -20}\ntraining:")
    recipe, paper = Recipe.load(tmp_path / "r.yaml"), Recipe.load("paper")
    assert (recipe.dull_filter.rule, recipe.dull_filter.threshold) == ("threshold", -20)
    assert (recipe.generation, recipe.training) == (paper.generation, paper.training)
    (tmp_path / "r.yaml").write_text("extends: papers")
    with pytest.raises(ValueError, match="there is no 'papers'"):
        Recipe.load(tmp_path / "r.yaml")
