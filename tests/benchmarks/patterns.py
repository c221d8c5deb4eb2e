"""A venue's patterns and `factorize`, beside scikit-learn, TensorLy and pyttb, on simulated malls."""

import warnings
from functools import partial

import numpy as np
import pyttb
from sklearn.decomposition import NMF
from tensorly.decomposition import non_negative_parafac_hals

from footpath.simulator import simulate
from footpath.tensor_factorization import factorize
from footpath.tensor_factorization.priors import Masks
from footpath.tensor_factorization.visit_model import fit_visits, time_shares
from footpath.tensor_factorization.visit_patterns import FINAL_STARTS
from footpath.tensor_factorization.visits import Visits
from tests.benchmarks.measure import allocated, target, timed
from tests.support.patterns import (
    places_of,
    recovery,
    shapes,
    tensor_and_planted,
    true_stays,
    venue_patterns,
)


def from_tensor(x):
    factors = factorize(x, 5)
    return shapes(factors.places, factors.times)


def from_visits(visits):
    masks = Masks.of({}, visits.time.shape)
    model = fit_visits(visits, 5, masks, seed=0, starts=FINAL_STARTS)
    return shapes(*time_shares(visits, model.chances(visits), masks))


def visits_of(mall):
    return Visits.of(true_stays(mall).sort("row", "start_us"), len(mall.mall.stores), "UTC")


def recovery_on_twelve_malls():
    given, right = [], 0
    for seed in range(200, 212):
        mall = simulate(7000, seed=seed)
        given.append(recovery(tensor_and_planted(mall)[1], from_visits(visits_of(mall))))
        right += len(venue_patterns(true_stays(mall), places_of(mall))[1]) == 5
    target("worst recovery on 12 malls", min(given), ">=", 0.98)
    target("malls with the planted count", right, ">=", 11)


def peers(x):
    unfolded = x.reshape(x.shape[0], -1).tocsr()
    cells = pyttb.sptensor(np.c_[x.coords], x.data[:, None], x.shape)
    unfolded.indices, unfolded.indptr = (
        unfolded.indices.astype(np.int32),
        unfolded.indptr.astype(np.int32),
    )
    np.random.seed(0)
    for init in ("nndsvd", "nndsvda"):
        model = NMF(
            5, init=init, beta_loss="kullback-leibler", solver="mu", tol=1e-3, random_state=0
        )
        yield f"scikit-learn NMF, {init}", 3, lambda model=model: model.fit(unfolded).components_
    yield (
        "pyttb cp_apr",
        1,
        lambda: shapes(
            *pyttb.cp_apr(cells, 5, stoptol=1e-2, maxiters=15, printitn=0)[0].factor_matrices[1:]
        ),
    )
    dense = x.astype(np.float32).toarray()
    yield (
        "TensorLy HALS",
        1,
        lambda: shapes(
            *non_negative_parafac_hals(dense, 5, 15, "random", tol=1e-4, random_state=0).factors[1:]
        ),
    )


def main():
    warnings.simplefilter("ignore")
    recovery_on_twelve_malls()
    for visitors in (7000, 55_000):
        mall = simulate(visitors, seed=20, visits=3)
        (x, planted), visits = tensor_and_planted(mall), visits_of(mall)
        print(f"{visitors:,} visitors, {x.nnz:,} cells")
        ours = [
            ("from visits", 3, partial(from_visits, visits)),
            ("factorize", 3, partial(from_tensor, x)),
        ]
        times = []
        for name, repeats, run in [*ours, *peers(x)]:
            taken, result = timed(run, repeats)
            times.append(taken)
            print(f"  {name}: {taken:.3f} s, recovery {recovery(planted, result):.3f}")
        target("speed against the fastest peer", min(times[2:]) / max(times[:2]), ">=", 4)
        whole, _ = timed(partial(venue_patterns, true_stays(mall), places_of(mall)))
        print(f"  from stays to named patterns, choosing their number: {whole:.2f} s")
    small = partial(from_visits, visits)
    large = partial(from_visits, visits_of(simulate(550_000, seed=20, visits=3)))
    target("time at ten times the cells", timed(large)[0] / timed(small)[0], "<=", 12)
    target("memory at ten times the cells", allocated(large) / allocated(small), "<=", 12)
