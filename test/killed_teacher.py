"""Usage: killed_teacher.py LIBRARY KILLS

Forks teachers, which print each example once `learn` has confirmed it, and kills each at a random time.
"""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import time
from pathlib import Path

import scenes
from objrec_ros import Recognizer


def teach_for_ever(path, pictures, confirmed):
    with Recognizer(path, threads=1) as recognizer:
        for name, picture in itertools.cycle(pictures):
            os.write(1, f"{name} {recognizer.learn(name, picture).example_id}\n".encode())
            confirmed.send(None)


def last_write(journal):
    try:
        return journal.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def main(path, kills):
    pictures = [(str(seed), scenes.textured(seed, (96, 72))) for seed in range(40)]
    with Recognizer(threads=1) as warm:  # so that the teachers inherit loaded kernels
        warm.learn(*pictures[0])
    rng, journal = random.Random(0), Path(f"{path}-journal")
    for kill in range(kills):
        rng.shuffle(pictures)
        heard, confirmed = multiprocessing.Pipe()
        teacher = multiprocessing.get_context("fork").Process(
            target=teach_for_ever, args=(path, pictures, confirmed)
        )
        start, left_behind = time.monotonic(), last_write(journal)
        teacher.start()
        if kill % 5 == 0:  # just after a confirmation, which also times a lesson on this machine
            heard.poll(60)
            lesson = time.monotonic() - start
        elif kill % 5 < 3:  # at any stage
            time.sleep(rng.uniform(0, 1.2 * lesson))
        else:  # while it writes, which is too brief to leave to chance
            while last_write(journal) in (left_behind, None) and teacher.is_alive():
                time.sleep(2e-4)
            time.sleep(rng.uniform(0, 0.005))
        teacher.kill()
        teacher.join()
        if teacher.exitcode == -signal.SIGKILL:
            os.write(1, b"killed\n")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
