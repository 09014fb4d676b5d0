"""METEOR 1.5, by running its authors' jar. NLTK's METEOR is a different metric."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .cleaning import clean


def meteor_score(replies: Sequence[str], references: Sequence[Sequence[str]], jar: Path) -> float:
    if not jar.is_file():
        raise FileNotFoundError(f"there is no METEOR jar at {jar}")
    if not shutil.which("java"):
        raise FileNotFoundError("METEOR needs Java, and there is no `java` on the PATH")
    # The jar needs equally many references for every item. It keeps the best, so repeats are harmless.
    count = max(map(len, references))
    padded = [item[index % len(item)] for item in references for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "replies"), Path(folder, "references")]
        for file, texts in zip(files, (replies, padded), strict=True):
            file.write_text("".join(f"{clean(text)}\n" for text in texts), encoding="utf-8")
        result = subprocess.run(
            ["java", "-Xmx2G", "-jar", jar, *files, "-r", str(count), "-l", "en", "-norm"],
            capture_output=True,
            text=True,
        )
    score = re.search(r"^Final score:\s+(\S+)", result.stdout, re.MULTILINE)
    if score is None:
        reason = result.stderr.strip().partition("\n")[0] or "it printed no score"
        raise ValueError(f"{jar} did not run as METEOR 1.5, which needs its data folder beside it: {reason}")
    return float(score[1])
