"""The published method: squared error over the filled cells, with an L1 penalty, by FOBOS.

Oka, Igarashi, Shimada and Taniguchi, "Extracting Latent Behavior Patterns of People from Probe
Request Data", ICPRAM 2017. The paper gives no step for its first two variants, no start for the
visitors and no number of epochs; those are ours.
"""

import numpy as np

from footpath.shared.errors import InputError
from footpath.tensor_factorization._kernels import fobos_epoch
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.poisson import Fit
from footpath.tensor_factorization.priors import Masks

# variant: (lambda, gamma for visitors, places and hours)
_VARIANTS = {
    "pure": (0.0, (0.02, 0.02, 0.02)),
    "sparse": (0.03, (0.02, 0.02, 0.02)),
    "prior": (0.03, (0.005, 5e-6, 5e-6)),
}
_UPDATES = 20_000_000
_EPOCHS = 30, 2000


def fit_published(cells: Cells, rank: int, masks: Masks, variant: str, seed: int) -> Fit:
    penalty, steps = _VARIANTS[variant]
    where = np.stack([cells.visitor, cells.place, cells.hour])
    value = cells.value * cells.unit
    # The steps suit values of about an hour. Larger ones may need smaller steps.
    for shrink in (1, 10, 100, 1e4, 1e6):
        rng = np.random.default_rng(seed)
        u, t, v = (rng.random((size, rank)) for size in cells.shape)
        if variant == "prior":
            t[:, : masks.count], v[:, : masks.count] = masks.places, masks.hours
        # What no filled cell touches would keep its random start.
        for factor, axis in zip((u, t, v), where, strict=True):
            factor[np.bincount(axis, minlength=len(factor)) == 0] = 0
        for _ in range(np.clip(_UPDATES // len(value), *_EPOCHS)):
            draws = rng.integers(0, len(value), len(value))
            fobos_epoch(draws, where, value, (u, t, v), np.divide(steps, shrink), penalty)
        if all((factor < 1e50).all() for factor in (u, t, v)):
            return Fit(u, t, v)
    raise InputError(f"The {variant} method diverges on values this large. Give them in hours.")
