"""The resident memory of `pgchat serve` while eight visitors chat about a new document at each turn."""

import argparse
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from served import served

from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.text.samples import document_of, document_parts
from pgchat.text.turns import history_turns

VISITORS = 8
REPORTS = 5


def ask(address: str, number: int, sample: Sample) -> None:
    """Even turns go to the JSON interface, and odd ones to the route that the page uses."""
    document = "\n\n".join(document_parts(document_of(sample)))
    history = history_turns(sample["history"]) or ["Hello"]
    request: dict[str, Any]
    if number % 2:
        path, request = "/page/ask", {"history": history, "uploads": {"upload.txt": document}}
    else:
        path, request = "/reply", {"inputs": {"history": history, "document": document}}
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("POST", path, json.dumps(request), {"Content-Type": "application/json"})
        if (response := connection.getresponse()).status != 200:
            raise RuntimeError(f"turn {number}: {response.read().decode()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `pgchat serve`.")
    parser.add_argument("samples", type=Path)
    parser.add_argument("--turns", type=int, default=1000)
    args, options = parser.parse_known_args()
    samples = list(islice(read_samples(args.samples), args.turns))
    step = max(1, len(samples) // REPORTS)
    with served(options) as (address, process), ThreadPoolExecutor(VISITORS) as visitors:
        for start in range(0, len(samples), step):
            part = samples[start : start + step]
            list(visitors.map(partial(ask, address), range(start, start + step), part))
            kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)]))
            print(f"{start + len(part):6} turns{kilobytes / 1024:8.0f} MB", flush=True)


if __name__ == "__main__":
    main()
