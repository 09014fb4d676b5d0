"""The shipped product: the bundled model, the wheel, and the examples in the docs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pgchat import load_pipeline, read_documents
from pgchat.cli.main import main

ROOT = Path(__file__).parents[1]
CARD = ROOT / "model_card.md"
PAGES = [
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("usage", "model", "decoding")),
]


def code_blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_run(page):
    blocks = code_blocks(page, "python")
    assert blocks
    exec("\n".join(blocks), {})


def test_the_cards_example_runs_on_the_exported_model(tmp_path):
    assert main(["export", str(tmp_path / "pgchat-bundled")]) == 0
    (example,) = code_blocks(tmp_path / "pgchat-bundled" / "README.md", "python")
    assert [example] == code_blocks(CARD, "python")
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} -> {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                    f"{page.name} -> {anchor}"
                )


def test_the_bundled_model_is_within_60_megabytes_and_50_to_a_file():
    sizes = [path.stat().st_size for path in (ROOT / "pretrained").iterdir()]
    assert sum(sizes) <= 60_000_000 and max(sizes) <= 50_000_000


def test_the_wheel_chats_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    unwanted = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "data", "dist", "runs")
    shutil.copytree(ROOT, source, ignore=unwanted)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source], check=True
    )
    modules = {
        path.relative_to(source)
        for path in source.rglob("*.py")
        if not {"tests", "benchmarks", "build"} & {*path.relative_to(source).parts}
    }
    assert modules == {path.relative_to(site / "pgchat") for path in (site / "pgchat").rglob("*.py")}

    (tmp_path / "notes.txt").write_text(
        "The shop opens at nine. The boiler was installed by Zyxqor Plumbing in 2019."
    )
    question = ["--document", "notes.txt", "--say", "Who installed the boiler?", "--json"]
    done = subprocess.run(
        [sys.executable, site / "bin" / "pgchat", "chat", *question],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        check=True,
    )
    spans = json.loads(done.stdout)["spans"]
    assert any(span["source"] == "document" and "Zyxqor Plumbing" in span["text"] for span in spans)


def test_a_reply_imports_only_what_it_uses():
    program = f"""
import sys
import pgchat.retrieval.splitting, pgchat.serving.reports
assert "torch" not in sys.modules  # The server starts a process on these for each long text.
from pgchat.cli.main import main
main(["chat", "--say", "Who built it?", "--document", {str(ROOT / "examples")!r}])
print(sorted(sys.modules.keys() & {{"datasets", "nltk", "pandas", "pyarrow", "pypdfium2", "sklearn"}}))
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "1874" in printed and printed.endswith("[]\n")


def test_float32_is_one_setting_away_and_the_batch_changes_nothing():
    documents = read_documents(ROOT / "examples")
    samples = [
        {"history": [turn], "document": documents} for turn in ("Who built it?", "Can I bring my dog?")
    ]
    fast, exact = load_pipeline(device="cpu"), load_pipeline(device="cpu", precision="float32")
    rounded = fast(samples)
    assert [fast(sample)["confidence"] for sample in samples] == pytest.approx(
        [result["confidence"] for result in rounded], abs=1e-5
    )
    in_float64 = load_pipeline(device="cpu", dtype="float64")
    in_float64.processor.hybrid.embedder.double()
    for result, near, truth in zip(exact(samples), rounded, in_float64(samples), strict=True):
        assert result["reply"] == near["reply"] == truth["reply"]
        assert result["confidence"] == pytest.approx(truth["confidence"], abs=2e-4)
        assert near["confidence"] == pytest.approx(truth["confidence"], abs=0.05)
    type(exact)(exact.model, processor=exact.processor)
    assert exact.model.reader.precision == exact.processor.hybrid.embedder.precision == "float32"
    assert exact.settings()["projection"] == "float32"
    with pytest.raises(ValueError, match="precision must be 'auto' or 'float32', not 'int4'"):
        load_pipeline(precision="int4")
