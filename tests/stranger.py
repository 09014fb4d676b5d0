"""Running code as someone who has installed a repo's `requirements.txt` and nothing else."""

import json
import os
import subprocess
import sys
from importlib.metadata import distribution

from packaging.requirements import Requirement


def start(code, requirements, home, cwd, **settings):
    """Offline unless `settings` say otherwise, and with empty caches under `home`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own = {
        "HF_HOME": str(home),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(_install(requirements, home / "libraries")),
    }
    # -S hides everything that is installed here.
    without_pgchat = "import importlib.util, sys; assert not importlib.util.find_spec('pgchat')\n"
    return subprocess.Popen(
        [sys.executable, "-S", "-c", without_pgchat + code],
        cwd=cwd,
        env=inherited | own | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )


def run(code, requirements, home, cwd, **settings):
    """The JSON that `code` prints last."""
    with start(code, requirements, home, cwd, **settings) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def _install(requirements, folder):
    """Link to what pip would install, which takes a moment where installing would take minutes."""
    listed = map(Requirement, requirements.read_text().split())
    wanted, seen, links = [line for line in listed if not line.marker or line.marker.evaluate()], set(), {}
    while wanted:
        requirement = wanted.pop()
        library, extras = distribution(requirement.name), {"", *requirement.extras}
        if (key := (library.name, *sorted(extras))) not in seen:
            seen.add(key)
            tops = {
                line.partition(",")[0].partition("/")[0] for line in library.read_text("RECORD").split("\n")
            }
            links |= {top: library.locate_file(top) for top in tops - {"", "..", "__pycache__"}}
            wanted += [
                needed
                for needed in map(Requirement, library.requires or [])
                if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras)
            ]
    folder.mkdir(parents=True)
    for name, target in links.items():
        (folder / name).symlink_to(target)
    return folder
