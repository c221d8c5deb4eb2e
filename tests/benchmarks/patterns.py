"""`factorize` beside scikit-learn, TensorLy and pyttb, on simulated malls."""

import warnings

import numpy as np
import pyttb
from sklearn.decomposition import NMF
from tensorly.decomposition import non_negative_parafac_hals

from footpath.simulator import simulate
from footpath.tensor_factorization import factorize
from tests.benchmarks.measure import allocated, target, timed
from tests.support.patterns import recovery, shapes, tensor_and_planted


def ours(x):
    factors = factorize(x, 5)
    return shapes(factors.places, factors.times)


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
    found = [
        recovery(planted, ours(x))
        for x, planted in (tensor_and_planted(simulate(7000, seed=s)) for s in range(200, 212))
    ]
    target("worst recovery on 12 malls", min(found), ">=", 0.98)
    for visitors in (7000, 55_000):
        x, planted = tensor_and_planted(simulate(visitors, seed=20))
        seconds, result = timed(lambda x=x: ours(x))
        print(
            f"{visitors:,} visitors, {x.nnz:,} cells\n  footpath: {seconds:.3f} s, recovery {recovery(planted, result):.3f}"
        )
        times = []
        for name, repeats, run in peers(x):
            taken, result = timed(run, repeats)
            times.append(taken)
            print(f"  {name}: {taken:.3f} s, recovery {recovery(planted, result):.3f}")
        target(
            f"speed against the fastest peer, {visitors:,} visitors", min(times) / seconds, ">=", 2
        )
    larger, _ = tensor_and_planted(simulate(550_000, seed=20))
    target("time at ten times the cells", timed(lambda: ours(larger))[0] / seconds, "<=", 12)
    target(
        "memory at ten times the cells",
        allocated(lambda: ours(larger)) / allocated(lambda: ours(x)),
        "<=",
        12,
    )
