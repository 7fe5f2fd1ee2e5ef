"""The accuracy gate of benchmarks/gate.py: recognition must not get worse unnoticed."""

import gate
import numpy as np
import pytest


@pytest.mark.parametrize("measure", [gate.solids, gate.prints])
def test_the_figures_stay_within_their_bounds(measure):
    assert gate.broken(measure(np.asarray)) == {}
