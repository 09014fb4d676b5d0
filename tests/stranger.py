"""Running code as someone who has the libraries but not pgchat."""

import json
import os
import subprocess
import sys

# With None in its place, any import of the package fails.
_WITHOUT_PGCHAT = "import sys; sys.modules['pgchat'] = None\n"


def start(code, home, cwd, **settings):
    """Offline unless `settings` say otherwise, and with empty caches under `home`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("HF_", "PYTHONPATH"))
    }
    own = {
        "HF_HOME": str(home),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "OMP_NUM_THREADS": "1",
    }
    return subprocess.Popen(
        [sys.executable, "-c", _WITHOUT_PGCHAT + code],
        cwd=cwd,
        env=inherited | own | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )


def run(code, home, cwd, **settings):
    """The JSON that `code` prints last."""
    with start(code, home, cwd, **settings) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])
