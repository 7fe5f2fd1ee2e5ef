"""Take examples out of a view, with work that does not grow with the number of its examples."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.model.view import View

# The most examples that are learned again when one is forgotten. It takes about two seconds, during which
# other writers wait, and a view's averages have settled long before.
MOST_RELEARNED = 32


def restricted(view: View, kept: Collection[int], learn: Callable[[Sequence[int]], list[View]]) -> list[View]:
    """Return what becomes of `view` when only the examples `kept` remain: none, one or several views.

    A view's averages cannot be undone, so `learn` clusters an even sample of its remaining examples afresh.
    Each of the others then joins the view of a sampled neighbour, where it adds no features.
    """
    members = [member for member in view.members if member.example_id in kept]
    sample = np.linspace(0, len(members) - 1, min(len(members), MOST_RELEARNED)).astype(int)
    views = learn([members[index].example_id for index in sample])
    homes = {m.example_id: (number, m.to_view) for number, new in enumerate(views) for m in new.members}
    relearned = np.flatnonzero([member.example_id in homes for member in members])
    joined = [list(new.members) for new in views]
    for index, member in enumerate(members):
        if views and member.example_id not in homes:
            neighbour = members[relearned[np.abs(relearned - index).argmin()]]
            number, to_new_view = homes[neighbour.example_id]
            joined[number].append(replace(member, to_view=to_new_view @ neighbour.from_view @ member.to_view))
    return [replace(new, members=tuple(all_members)) for new, all_members in zip(views, joined)]
