"""Approximations of the log loss's Hessian, and what they cost beside a pass over X.

Each is exact for any change of the columns' units and origins, so a solver that steps by one takes
the same path on raw and on standardised data.
"""

from functools import cache

import numpy as np

from mlcore._kernels.linear import passes
from mlcore._kernels.linear.gram import gram
from mlcore.linear_model._algebra import Cholesky, Operator
from mlcore.linear_model._design import spread_sample
from mlcore.linear_model._log_loss import LogLoss, Point

# Costs are in vector multiply-adds. These are the equivalents of:
_READ = 20  # bringing a value of a dense X from memory,
_SPARSE = 5  # a multiply-add at a sparse index,
_ROW = 100  # the loss of one row and output,
_PARAMETER = 300  # the NumPy work of a step, for each parameter,
_CALLS = 3e6  # and its Python calls.
_MAX_FACTOR = 3000  # rows of a matrix that is factored
_MAX_VALUES = 3e7  # in all the matrices of one approximation
_SAMPLE_DEPTH = 12  # the least sampled rows for each column
_CLASS_DEPTH = 4  # and in the matrix of one class among many
_JOINT_PASSES = 25  # what coupling the classes may cost, in passes
# Scaling rare words up fully slows conjugate gradients (Hsia, Chiang and Lin, "Preconditioned
# conjugate gradient methods in truncated Newton frameworks"), so the data's diagonal is damped.
_WIDE_DAMPING = 0.01
_LEAST_DAMPING = 1e-6


class Curvature:
    """Builds approximate inverses of one objective's Hessian.

    ``cost`` is that of a matrix, in passes: of the whole Hessian if ``joint``, else of each class's
    own block, and infinite if even those are too large. It is ``exact`` if it takes all rows.
    """

    def __init__(self, loss: LogLoss) -> None:
        self.loss, design, n_outputs = loss, loss.design, loss.n_outputs
        n, size, per_row = design.n_rows, design.n_columns + 1, design.rows.n_values / design.n_rows
        one_row = _ROW * n_outputs + per_row * (
            _SPARSE * (_READ + 2 * n_outputs) if design.sparse else _READ + 3 * n_outputs
        )
        self.data_share = n * one_row / (_PARAMETER * loss.n_parameters)
        one_pass = n * one_row + _PARAMETER * loss.n_parameters + _CALLS
        products = 10 * _SPARSE * (per_row + 2) ** 2 if design.sparse else size * (size / 2 + 16)

        def price(n_sets: int, n_factors: int, order: int) -> tuple[float, int]:
            if order > _MAX_FACTOR or n_sets * size**2 > _MAX_VALUES:
                return np.inf, n
            affordable = (one_pass + 4 * _CALLS) / (n_sets * products)
            n_sampled = int(max(affordable, _SAMPLE_DEPTH * size * n_outputs**0.5))
            n_sampled = n if 2 * n_sampled > n else n_sampled
            factoring = n_factors * order**2 * (order + _PARAMETER)
            return (n_sampled * n_sets * products + factoring) / one_pass + 2 * (
                n_sampled < n
            ), n_sampled

        n_pairs = loss.n_classes * (loss.n_classes - 1) // 2
        self.cost, self.n_sampled = price(n_pairs, 1, loss.n_parameters)
        self.joint = n_outputs == 1 or self.cost < _JOINT_PASSES
        if not self.joint:
            self.cost, self.n_sampled = price(n_outputs, n_outputs, size)
        self.damping = 0.0
        self.exact = self.joint and self.n_sampled == n

    def power_sums(self, point: Point) -> np.ndarray:
        """Return the sums of z and of its squares, weighted by each output's curvature."""
        return passes.power_sums(self.loss.design.rows, self.loss.curvatures(point), 2)

    def diagonal_inverse(self, point: Point) -> Operator:
        """Treat the columns as uncorrelated once their curvature-weighted means are removed."""
        loss, design = self.loss, self.loss.design
        firsts, seconds = design.checked(self.power_sums(point))
        damping = _WIDE_DAMPING if design.sparse and loss.l2 else 1
        level_gains = _reciprocal(firsts[-1])
        means = firsts[:-1] * level_gains
        spreads = np.maximum(seconds[:-1] - means * firsts[:-1], 1e-12 * seconds[:-1])
        gains = _reciprocal(damping * spreads + loss.l2)

        def invert(gradient: np.ndarray) -> np.ndarray:
            step = np.empty_like(gradient)
            coef = np.multiply(means, -gradient[-1], out=step[:-1])
            coef += gradient[:-1]
            coef *= gains
            step[-1] = gradient[-1] * level_gains / damping - np.einsum("jk,jk->k", means, coef)
            return step

        return self._balanced(invert)

    def matrix_inverse(self, point: Point) -> Operator:
        factors = [Cholesky(matrix, mend=True) for matrix in self.matrices(point)]

        def invert(gradient: np.ndarray) -> np.ndarray:
            if self.joint:
                return factors[0].solve(gradient.ravel()).reshape(gradient.shape)
            return np.column_stack([f.solve(g) for f, g in zip(factors, gradient.T, strict=True)])

        return self._balanced(invert)

    def _balanced(self, invert: Operator) -> Operator:
        """Keep a softmax's steps summing to zero over the classes, as its optimum does."""
        if self.loss.n_outputs == 1:
            return invert
        shares = np.full((self.loss.n_outputs, 1), 1 / self.loss.n_outputs)

        def balanced(gradient: np.ndarray) -> np.ndarray:
            step = invert(gradient)
            step -= step @ shares
            return step

        return balanced

    def grams(self, point: Point) -> np.ndarray:
        """Return the weighted sums of z z' that make up `matrices`."""
        loss, design = self.loss, self.loss.design
        per_row, part = point.per_row, design
        if self.damping:
            even = 0.25 if loss.n_outputs == 1 else 1 / loss.n_outputs
            per_row = per_row + self.damping * (even - per_row)
        if self.n_sampled < design.n_rows and (sizes := self._leverages(point, per_row)).any():
            rows, factors = spread_sample(sizes, design.n_rows, self.n_sampled)
            per_row, part = per_row[:, rows], design.subset(rows, factors)
        pairs: tuple[np.ndarray, ...] = _pairs(loss.n_outputs) if self.joint else ()
        if loss.n_outputs > 1:
            per_row = (
                per_row[pairs[0]] * per_row[pairs[1]] if self.joint else per_row * (1 - per_row)
            )
        weights = np.ascontiguousarray(per_row if part.weights is None else per_row * part.weights)
        depth = _CLASS_DEPTH * (design.n_columns + 1)
        if self.joint or design.sparse or depth > part.n_rows / 2 or not weights.any(axis=1).all():
            return gram(part.rows, weights)
        # Most rows are far from a given class's boundary, and add next to nothing to its matrix.
        samples = ((own, *spread_sample(own, part.n_rows, depth)) for own in weights)
        return np.concatenate(
            [gram(part.subset(rows).rows, (own[rows] * f)[None]) for own, rows, f in samples]
        )

    def matrices(self, point: Point) -> np.ndarray:
        """Return the Hessian in the order of ``theta.ravel()``, or each class's block of it."""
        loss, matrices = self.loss, self.loss.design.checked(self.grams(point))
        if self.joint and loss.n_outputs > 1:
            matrices = _couple(matrices, _pairs(loss.n_outputs), loss.n_outputs)[None]
        view = np.einsum("kjj->kj", matrices)
        own = view.reshape(point.theta.shape) if self.joint else view.T
        own[:-1] += loss.l2
        if self.joint and loss.n_outputs > 1 and not loss.l1:
            _fix_common_shift(matrices[0], own.mean(axis=1), loss.n_outputs)
        return matrices

    def _leverages(self, point: Point, per_row: np.ndarray) -> np.ndarray:
        """Return each row's summed shares of the diagonal, so that rare columns are drawn."""
        design, curvatures = self.loss.design, self.loss.curvatures(point._replace(per_row=per_row))
        diagonal = design.checked(passes.power_sums(design.rows, curvatures, 2)[1])
        diagonal[:-1] += self.loss.l2
        return np.einsum(
            "ki,ki->i", passes.scores(design.rows, _reciprocal(diagonal), 2), curvatures
        )

    def adapt(self, n_tried: int) -> None:
        """Damp the next matrices more if a line search had to shorten its step, and else less.

        A row far on the right side has no curvature, so the Hessian sets no limit to a step that
        throws it across. Mixing in the curvature of an undecided row does.
        """
        if n_tried > 1:
            self.damping = min(0.1, max(self.damping, _LEAST_DAMPING) * 3.0**n_tried)
        else:
            self.damping = self.damping / 10 if self.damping > _LEAST_DAMPING else 0


@cache
def _pairs(n_classes: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(n_classes, 1)


def _couple(grams: np.ndarray, pairs: tuple[np.ndarray, ...], n_classes: int) -> np.ndarray:
    """diag(p) - p p' is the sum over pairs of p_k p_l (e_k - e_l)(e_k - e_l)': nothing cancels."""
    size = grams.shape[1]
    hessian = np.zeros((size, n_classes, size, n_classes))
    hessian[:, pairs[0], :, pairs[1]] = hessian[:, pairs[1], :, pairs[0]] = -grams
    own = np.arange(n_classes)
    hessian[:, own, :, own] = -hessian.sum(axis=3).transpose(1, 0, 2)
    return hessian.reshape(size * n_classes, -1)


def _fix_common_shift(hessian: np.ndarray, sizes: np.ndarray, n_classes: int) -> None:
    """Add curvature along the directions that change no probability, and that no step takes."""
    blocks, own = hessian.reshape(len(sizes), n_classes, len(sizes), -1), np.arange(len(sizes))
    blocks[own, :, own, :] += sizes[:, None, None] / n_classes


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)
