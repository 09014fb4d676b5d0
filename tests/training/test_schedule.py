import pytest
import torch

from pgchat.recipes.recipe import TrainingSettings
from pgchat.training.checkpoints import Progress, load_state, save_state
from pgchat.training.schedule import make_schedule


def two_groups(model):
    return torch.optim.Adam([{"params": [model.bias], "lr": 1.0}, {"params": [model.weight], "lr": 0.1}])


def rates(first_step, last_step, **settings):
    optimizer, seen = two_groups(torch.nn.Linear(2, 3)), []
    schedule = make_schedule(optimizer, TrainingSettings(**settings), first_step, last_step)
    for _ in range(first_step, last_step):
        seen.append([group["lr"] for group in optimizer.param_groups])
        optimizer.step()
        schedule.step()
    return seen


def test_each_group_s_rate_rises_stays_and_falls_and_resumes_exactly():
    settings = {"warmup_fraction": 0.25, "decay_fraction": 0.5}
    expected = [[factor, 0.1 * factor] for factor in (0, 0.5, 1, 1, 1, 0.75, 0.5, 0.25)]
    for step in range(8):
        assert rates(step, 8, **settings) == expected[step:]


@pytest.mark.parametrize("fraction", [0, 0.01, 0.3, 0.7, 1, 1.5])
@pytest.mark.parametrize("steps", [1, 7, 53])
def test_a_decay_need_not_last_a_whole_number_of_steps(fraction, steps):
    expected = [min(1, (steps - step) / max(1, fraction * steps)) for step in range(steps)]
    assert [rate for rate, _ in rates(0, steps, decay_fraction=fraction)] == pytest.approx(expected, 1e-12)


def test_saved_moments_return_to_their_parameters_in_any_group(tmp_path):
    model = torch.nn.Linear(2, 3)
    before, after = two_groups(model), two_groups(model)
    model(torch.randn(2)).sum().backward()
    before.step()
    save_state(tmp_path, model, before, Progress({}))
    load_state(tmp_path, model, after)
    torch.testing.assert_close(after.state_dict()["state"], before.state_dict()["state"])
