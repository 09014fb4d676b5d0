import subprocess
import sys

# In a process of its own, because `evaluate` reads where its caches go when it is imported.
SCRIPT = """
import evaluate
from pgchat.evaluation import METRIC_PATH

metric = evaluate.load(METRIC_PATH)
assert metric.compute(predictions=["Red fox."], references=["red hen"])["f1"] == 0.5

metric = evaluate.load(METRIC_PATH)
metric.add_batch(predictions=["Red fox."], references=[["owl", "red fox"]])
metric.add_batch(predictions=["Hen."], references=[["owl"]])
scores = metric.compute(samples=[{"document": "A fox."}] * 2, resamples=200)
assert (scores["f1"], scores["uses_fact"], scores["intervals"]["f1"]) == (0.5, 0.5, (0, 1)), scores
"""


def test_evaluate_loads_the_metric_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_EVALUATE_OFFLINE", "1")
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
