"""The published method: squared error over the filled cells, with an L1 penalty.

It is minimised by FOBOS (forward-backward splitting), a stochastic proximal gradient method. The
factors u, t and v are (visitor, pattern), (place, pattern) and (hour, pattern).

The source is Oka, Igarashi, Shimada and Taniguchi, "Extracting Latent Behavior Patterns of People
from Probe Request Data", ICPRAM 2017. The paper gives no step size for its first two variants, no
initial values for the visitors and no number of epochs; those are ours.
"""

import numpy as np

from footpath.shared.errors import InputError
from footpath.tensor_factorization._kernels import fobos_epoch
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.poisson import Fit
from footpath.tensor_factorization.priors import Masks

# Each variant's L1 penalty (the paper's lambda) and step sizes (its gamma) for u, t and v.
_VARIANTS = {
    "pure": (0.0, (0.02, 0.02, 0.02)),
    "sparse": (0.03, (0.02, 0.02, 0.02)),
    "prior": (0.03, (0.005, 5e-6, 5e-6)),
}
_TARGET_UPDATES = 20_000_000
_EPOCH_LIMITS = 30, 2000


def fit_fobos(cells: Cells, rank: int, masks: Masks, variant: str, seed: int) -> Fit:
    """Return the factors of the variant "pure", "sparse" or "prior". u is in the tensor's unit.

    "pure" has no penalty. "prior" starts each named pattern at its places and hours in `masks`, and
    takes tiny steps away from them.
    """
    penalty, steps = _VARIANTS[variant]
    coordinates = np.stack([cells.visitor, cells.place, cells.hour])
    value = cells.value * cells.unit
    # The steps suit values of about an hour. Larger ones may need smaller steps.
    for step_divisor in (1, 10, 100, 1e4, 1e6):
        rng = np.random.default_rng(seed)
        u, t, v = (rng.random((size, rank)) for size in cells.shape)
        if variant == "prior":
            t[:, : masks.count], v[:, : masks.count] = masks.places, masks.hours
        # A row that no filled cell touches would keep its random start.
        for factor, axis in zip((u, t, v), coordinates, strict=True):
            factor[np.bincount(axis, minlength=len(factor)) == 0] = 0
        for _ in range(np.clip(_TARGET_UPDATES // len(value), *_EPOCH_LIMITS)):
            draws = rng.integers(0, len(value), len(value))
            fobos_epoch(
                draws, coordinates, value, (u, t, v), np.divide(steps, step_divisor), penalty
            )
        if all((factor < 1e50).all() for factor in (u, t, v)):
            return Fit(u, t, v)
    raise InputError(f"The {variant} method diverges on values this large. Give them in hours.")
