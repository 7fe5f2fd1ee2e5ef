"""The entry point: run one command, and turn what goes wrong into one line and an exit code."""

from __future__ import annotations

import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence

from objrec_ros.cli.parser import make_parser
from objrec_ros.cli.reporting import Failures


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success and 1 if anything failed. Wrong usage exits with 2."""
    args = make_parser().parse_args(argv)
    logging.basicConfig(format="objrec: %(message)s")
    logging.getLogger("objrec_ros").setLevel(logging.INFO)
    # We say ourselves what is wrong with a file. OpenCV reads these when it is imported.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    failures = Failures()
    try:
        with failures.noted():
            module, function = args.run.split(".")  # imported late, so that --help does not wait for Numba
            getattr(importlib.import_module(f"objrec_ros.cli.{module}"), function)(args, failures)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `objrec list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 1 if failures.count else 0
