import numpy as np
import pytest

from pgchat.cli.main import build_parser
from pgchat.files.validation import validated
from pgchat.generation.schema import ReplySettings
from pgchat.generation.settings import combine, stored_config
from pgchat.recipes.recipe import Recipe


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("num_beams", 0),
        ("num_beams", 2.5),
        ("num_beams", True),
        ("top_p", 0),
        ("beam_margin", float("nan")),
        ("diversity", -0.5),
        ("warm_start", 1),
        ("length_penalty", float("inf")),
        ("do_sample", "false"),
        ("early_stopping", "soon"),
        ("projection", "int4"),
    ],
)
def test_calls_recipes_and_requests_refuse_the_same_values(name, value):
    for check in (
        lambda: combine(stored_config({}), **{name: value}),
        lambda: Recipe().replace(generation={name: value}),
        lambda: validated(ReplySettings, {name: value}),
    ):
        with pytest.raises(ValueError, match=f"^(generation: )?{name} must be .*, not {value!r}$"):
            check()


def test_a_call_takes_numpy_numbers_and_transformers_own_settings():
    asked = {"num_beams": np.int64(3), "length_penalty": np.float32(0.5), "early_stopping": "never"}
    asked["repetition_penalty"] = 1.5
    assert combine(stored_config({}), **asked).items() >= asked.items()


def test_sampling_refuses_an_asked_diversity_and_ignores_a_stored_one():
    with pytest.raises(ValueError, match=r"diversity=1\.0 needs beam search"):
        combine(stored_config({}), do_sample=True, diversity=1.0)
    assert combine(stored_config({"diversity": 1.0}), do_sample=True)["num_clusters"] == 1


def test_every_setting_is_a_flag():
    flags = vars(build_parser().parse_args(["chat", "--no-early-stopping", "--top-p", ".5", "--do-sample"]))
    given = {name: flags[name] for name in ReplySettings.model_fields if flags[name] is not None}
    assert given == {"early_stopping": False, "top_p": 0.5, "do_sample": True}
