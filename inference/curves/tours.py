"""The smoothest route through a few centres of the rows, by 2-opt (Croes) with a cost for bends.

Where a gap along a spiral is wider than the space between its turns, no graph of neighbours follows
it. Crossing to the next turn takes two sharp bends, and crossing the gap takes none.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

MAX_CENTRES = 24
RESTARTS = 12
BEND = 1.0  # the cost of a right angle, in mean steps between centres


def smoothest_route(points: np.ndarray) -> np.ndarray:
    """Each of the (rows, columns) points' place, from 0 to 1, along an open route."""
    groups = fcluster(ward(points), min(MAX_CENTRES, len(points) // 3), "maxclust") - 1
    centres = np.array([points[groups == at].mean(0) for at in range(groups.max() + 1)])
    count, rng = len(centres), np.random.default_rng(0)
    steps = centres[None] - centres[:, None]
    lengths = np.linalg.norm(steps, axis=2)
    directions = steps / (lengths[..., None] + 1e-12)
    bends = (
        np.arccos(np.einsum("abx,bcx->abc", directions, directions).clip(-1, 1)) / (np.pi / 2)
    ) ** 2

    def cost(routes: np.ndarray) -> np.ndarray:
        turns = bends[routes[..., :-2], routes[..., 1:-1], routes[..., 2:]].sum(-1)
        return lengths[routes[..., :-1], routes[..., 1:]].sum(-1) * (1 + BEND * turns / count)

    places = np.arange(count)
    first, last = (ends[:, None] for ends in np.triu_indices(count, 1))
    inside = (first <= places) & (places <= last)
    reversals = np.where(inside, first + last - places, places)
    # A stretch may also move to either end, with either end first.
    kept = [np.argsort(sign * inside, axis=1, kind="stable") for sign in (1, -1)]
    moves = np.vstack([reversals, *kept, *(np.take_along_axis(reversals, one, 1) for one in kept)])
    found = []
    for route in (rng.permutation(count) for _ in range(RESTARTS)):
        while (costs := cost(route[moves])).min(initial=np.inf) < cost(route) - 1e-9:
            route = route[moves[costs.argmin()]]
        found.append(route)
    route = min(found, key=lambda each: float(cost(each)))
    along = np.append(0, lengths[route[:-1], route[1:]].cumsum())[np.argsort(route)]
    tangents = np.gradient(centres[route], axis=0)[np.argsort(route)]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-12
    along = along[groups] + ((points - centres[groups]) * tangents[groups]).sum(1)
    return (along - along.min()) / np.ptp(along)
