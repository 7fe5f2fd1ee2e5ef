"""Telling the user that long work is advancing."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_LOG_PERIOD = 5.0  # seconds


def progress(items: Iterable[Item], title: str, unit: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, under a bar on a terminal and with a line in the log now and then elsewhere."""
    total = total or length_hint(items) or None
    if sys.stderr.isatty():
        yield from tqdm(items, title, total, leave=False, unit=unit, delay=0.5)
        return
    said = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said > _LOG_PERIOD:
            logging.getLogger("objrec_ros").info("%s: %s %d of %s", title, unit, done + 1, total or "?")
            said = time.monotonic()
        yield item
