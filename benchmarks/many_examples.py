#!/usr/bin/env python3
"""Teach one object very many pictures of one side. Print the memory, and the time to learn and to forget.

many_examples.py --examples 1400
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from objrec_ros import Recognizer

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import scenes


def cpu_seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=1400)
    count, poster = parser.parse_args().examples, scenes.textured(1, (120, 90))
    with tempfile.TemporaryDirectory() as folder, Recognizer(Path(folder, "many.db")) as recognizer:
        for number in range(1, count + 1):
            learning = cpu_seconds(recognizer.learn, "poster", scenes.photograph(poster, seed=number))
            if number in (count // 10, count // 2, count):
                forgetting = cpu_seconds(recognizer.forget, "poster", number - 1)
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
                print(
                    f"{number:5} examples, {recognizer.objects['poster'].views} views: "
                    f"learn {learning:.2f} s  forget {forgetting:.2f} s  peak {peak:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
