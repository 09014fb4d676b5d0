"""`pgchat serve` under load: eight clients at once, and a small request beside a 10 MB one."""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from urllib.request import urlopen

from served import served
from timing import describe_machine, print_ratios
from workloads import folder_questions, paragraph_questions, write_documents

CLIENTS = 8
LARGE_BYTES = 10_000_000


def request(address: str, body: bytes, route: str = "/reply") -> float:
    start = time.perf_counter()
    with urlopen(address + route, body) as response:
        response.read()
    return time.perf_counter() - start


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """A process that starts in this block keeps to that many cores. It needs Linux."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def time_clients(addresses: dict[str, str], bodies: list[bytes]) -> None:
    seconds = dict.fromkeys(addresses, 0.0)
    with ThreadPoolExecutor(CLIENTS) as clients:
        for _ in range(2):
            for name, address in addresses.items():
                start = time.perf_counter()
                list(clients.map(partial(request, address), bodies))
                seconds[name] += (time.perf_counter() - start) / (2 * len(bodies))
    print_ratios(f"{CLIENTS} clients, the time from one reply to the next", seconds)


def time_neighbour(
    address: str, histories: list[list[str]], bodies: list[bytes], corpus: Path | None
) -> None:
    paragraphs, size = [], 0
    for row in paragraph_questions(corpus):
        if (size := size + len(row["document"].encode()) + 2) > LARGE_BYTES:
            break
        paragraphs.append(row["document"])
    page = [request(address, json.dumps({"history": one}).encode(), "/page/ask") for one in histories]
    usual, beside, large = [request(address, body) for body in bodies], [], []
    small = cycle(bodies)
    with ThreadPoolExecutor(1) as visitor:
        for number in range(3):
            sample = {"history": histories[0], "document": "\n\n".join([f"Draft {number}.", *paragraphs])}
            body = json.dumps({"inputs": sample}).encode()
            waiting = visitor.submit(request, address, body)
            while not waiting.done():
                beside.append(request(address, next(small)))
            large.append(waiting.result())
    seconds = {
        "a small request": statistics.median(usual),
        "the same from the page": statistics.median(page),
        f"beside the 10 MB one, the median of {len(beside)}": statistics.median(beside),
        "the slowest of those": max(beside),
        "the 10 MB request, meanwhile": statistics.median(large),
        "its next turn": request(address, body),
    }
    print_ratios("One client", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=Path, help="the first folder's are asked (default: about docs/)")
    parser.add_argument("--corpus", type=Path, help="a sample file to make 10 MB of (default: docs/)")
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as servers:
        os.environ["PGCHAT_CACHE"], folder = str(Path(scratch, "cache")), Path(scratch, "pages")
        rows = folder_questions(args.questions)
        histories = [row["history"] for row in rows if row["document"] is rows[0]["document"]][:80]
        bodies = [json.dumps({"inputs": {"history": history}}).encode() for history in histories]
        write_documents(folder, rows[0]["document"])
        addresses = {}
        for name, count in {"two cores": 2, "one core": 1}.items():
            with on_cores(count):
                addresses[name], _ = servers.enter_context(served([str(folder)]))
            request(addresses[name], bodies[0])
        time_clients(addresses, bodies)
        time_neighbour(addresses["two cores"], histories, bodies, args.corpus)


if __name__ == "__main__":
    main()
