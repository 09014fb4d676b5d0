"""Progress bars for work that a server also does."""

import threading
from typing import Any

from tqdm import tqdm


def progress_bar(**options: Any) -> tqdm:
    """Shown after a second, on a terminal. Other threads than the main one work for a server's visitors."""
    is_main = threading.current_thread() is threading.main_thread()
    return tqdm(delay=1, disable=None if is_main else True, **options)
