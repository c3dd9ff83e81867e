"""Fits a ridge regression by data-parallel stochastic gradient descent, and checks it against scikit-learn.

mpirun -n 4 python examples/dist/linear_model.py
"""

import argparse
import itertools
from typing import Self

import ndfuse as np
from ndfuse import dist


class LinearModel:
    """Minimises the mean of `(x @ coef + intercept - y) ** 2`, plus `penalty * coef @ coef`.

    The rows should be in random order, and the features of about unit size.
    """

    def __init__(self, penalty: float = 0.01, rate: float = 0.5, epochs: int = 10, batches: int = 20) -> None:
        self.penalty, self.rate, self.epochs, self.batches = penalty, rate, epochs, batches

    def fit(self, x: dist.Array, y: dist.Array) -> Self:
        samples, features = x.shape
        self.coef, self.intercept = np.zeros(features), 0.0
        gradient = dist.Replicated(np.zeros(features + 1))
        # A batch is a slice of every rank's rows. All ranks take the same step, so their models stay equal.
        cuts = [len(x.rows) * batch // self.batches for batch in range(self.batches + 1)]
        for step, (start, stop) in enumerate(list(itertools.pairwise(cuts)) * self.epochs):
            rows = x.local[start:stop]
            error = (rows @ self.coef + self.intercept - y.local[start:stop]) * (self.batches / samples)
            gradient.local[:-1], gradient.local[-1] = error @ rows, error.sum()
            gradient.allreduce()
            rate = self.rate * (1 - step / (self.epochs * self.batches))
            self.coef -= rate * (gradient.local[:-1] + self.penalty * self.coef)
            self.intercept -= rate * gradient.local[-1]
        return self

    def predict(self, x: dist.Array) -> dist.Array:
        return x.apply(lambda rows: rows @ self.coef + self.intercept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run a smaller problem")
    samples, features = (10_001, 5) if parser.parse_args().small else (1_000_000, 20)

    rng = np.random.default_rng(dist.rank)
    truth = dist.bcast(rng.uniform(-2, 2, features))
    x = dist.zeros((samples, features))
    x.local = rng.standard_normal(x.local.shape)
    y = x.apply(lambda rows: rows @ truth + 3 + rng.normal(0, 0.1, len(rows)))

    model = LinearModel().fit(x, y)
    predicted = model.predict(x)
    squared_error = dist.allreduce(((predicted.local - y.local) ** 2).sum()) / samples

    all_x, all_y, all_predicted = x.gather(root=0), y.gather(root=0), predicted.gather(root=0)
    if dist.rank == 0:
        from sklearn.linear_model import Ridge

        exact = Ridge(alpha=model.penalty * samples).fit(all_x, all_y)
        coef_gap, prediction_gap = abs(model.coef - exact.coef_).max(), abs(all_predicted - exact.predict(all_x)).max()
        print(f"{dist.size} ranks, mean squared error {squared_error:.4f}")
        print(f"from scikit-learn: coefficients within {coef_gap:.1e}, predictions within {prediction_gap:.1e}")
        assert coef_gap < 1e-3 and prediction_gap < 1e-2


if __name__ == "__main__":
    main()
