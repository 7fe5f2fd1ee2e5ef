"""The compiled kernels: their cache, and their bounds. Each needs a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from objrec_ros.kernel import cache_folder
from objrec_ros.library.warmup import warm_up

HERE = Path(__file__).parent
DOUBLING = """
import sys
from objrec_ros.kernel import kernel

@kernel
def double(x):
    return 2 * x

if "warm" in sys.argv:
    from objrec_ros.library.warmup import warm_up
    warm_up(lambda: double(1))
print(double(21))
"""


def run(*arguments, **variables):
    path = os.pathsep.join(sys.path)  # the same objrec_ros as here, whose place is part of the cache's name
    environment = os.environ | {"PYTHONPATH": path} | {key: str(value) for key, value in variables.items()}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def script(tmp_path):
    """One small kernel, which stands for the many that take a minute to compile."""
    (tmp_path / "doubling.py").write_text(DOUBLING)
    return tmp_path / "doubling.py"


def test_a_truncated_cache_is_discarded(script, tmp_path):
    warm_up()
    copy = shutil.copytree(cache_folder(), tmp_path / "objrec_ros" / cache_folder().name)
    run(script, NUMBA_CACHE_DIR=tmp_path)
    (cached,) = copy.glob("*/*/doubling.*.nbc")
    whole = cached.stat().st_size
    os.truncate(cached, whole // 2)
    done = run(script, "warm", NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "42\n" and "Discarding" in done.stderr
    assert cached.stat().st_size > whole // 2


def test_a_home_that_cannot_be_written_is_no_obstacle(script, tmp_path):
    # A file, because permissions do not stop root.
    done = run(script, HOME=script, XDG_CACHE_HOME="", NUMBA_CACHE_DIR="", TMPDIR=tmp_path)
    assert done.stdout == "42\n"


def test_odd_inputs_stay_within_bounds_and_compile_nothing_new():
    run(HERE / "odd_inputs.py", "0", NUMBA_BOUNDSCHECK=1)
