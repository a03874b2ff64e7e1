"""What AGREE's server can work out, at the poster's three levels of knowledge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats, Integers
from voxveil.models.plda import Plda
from voxveil.research.agree import PUBLISHED
from voxveil.research.agree.matching import matrices
from voxveil.research.agree.scheme import Agree
from voxveil.research.agree.user import DEFAULT_SECURITY
from voxveil.schemes.search.contract import Terms


def template_terms(plda: Plda, etas: Floats) -> Terms:
    return Terms(etas, plda.own_terms(etas))


def probe_terms(plda: Plda, eta: Floats) -> Terms:
    return Terms(2 * plda.cross * eta[None], plda.own_terms(eta[None]))


def like(etas: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Made-up vectors with the mean and spread of real ones."""
    return rng.normal(etas.mean(0), etas.std(0), (count, etas.shape[1]))


class Observed:
    """A gallery under a fresh key. The attacks read only what its server holds."""

    def __init__(
        self, scheme: Agree, plda: Plda, etas: Floats, security: int = DEFAULT_SECURITY
    ) -> None:
        self.plda, self.published = plda, scheme is PUBLISHED
        self.matching = scheme.matching
        self.user = scheme.user.create(plda.dimension, security)
        self.records = self.user.register(template_terms(plda, etas))
        self.folded = self.matching.folded(self.records, self.query(etas[0]))

    def query(self, eta: Floats) -> Floats:
        return self.user.query(probe_terms(self.plda, eta))[0]

    def scores(self, query: Floats) -> Floats:
        return self.matching.scores(self.records, query)

    @property
    def last_numbers(self) -> Floats:
        """As published, each template's C_e."""
        return self.records[:, -1]


def from_pairs(folded: Floats, rows: Integers, known: Floats) -> Floats:
    """Every η, by least squares from the records `rows` to their `known` vectors."""
    return np.asarray(folded @ np.linalg.lstsq(folded[rows], known, rcond=1e-10)[0])


def from_unpaired(gallery: Observed, known: Floats) -> Floats:
    """Level II: every η, once each known vector's record has been looked up by its C_e."""
    found, rows = same_numbers(gallery.plda.own_terms(known), gallery.last_numbers).nonzero()
    return from_pairs(gallery.folded, rows, known[found])


def same_numbers(first: Floats, second: Floats) -> NDArray[np.bool]:
    return np.asarray(np.isclose(first[:, None], second, rtol=1e-12, atol=0))


def from_database(gallery: Observed, rows: Integers, known: Floats) -> Floats:
    """Every η from known pairs, without ever seeing a query.

    A combination of n+2 known η̂ is zero, so the same combination of their C_i annihilates C_H.
    """
    if not gallery.published:
        return from_pairs(gallery.records, rows, known)
    combination = np.linalg.svd(np.column_stack([known, np.ones(len(known))]))[0][:, -1]
    stored = matrices(gallery.records)
    opener = np.linalg.svd(np.tensordot(combination, stored[rows], 1))[2][-1]
    return from_pairs(stored @ opener, rows, known)


def from_chosen_queries(gallery: Observed) -> Floats:
    """Level III: every η from n+1 queries. As published, all share an unknown shift."""
    plda = gallery.plda
    chosen = np.vstack([np.zeros(plda.dimension), np.eye(plda.dimension)])
    scores = np.array([gallery.scores(gallery.query(eta)) for eta in chosen]).T
    scores -= plda.own_terms(chosen)
    return np.asarray((scores[:, 1:] - scores[:, :1]) / (2 * plda.cross))


def samples_to_factorise(dimension: int) -> int:
    """The coefficients of a quadratic in η, and a few to spare."""
    return (dimension + 1) * (dimension + 2) // 2 + 20


def from_traffic(gallery: Observed, queries: list[Floats], first: Floats) -> Floats:
    """Level I: every η from the scores of unknown queries. Record 0, `first`, settles signs.

    The doubly centred scores factor into both sides' vectors, up to an unknown mixing. The own
    terms are quadratics in the factors, and the mixing diagonalises the product of the two. In
    the repaired form they are hidden, but a row's or a column's mean score serves as well.
    """
    plda = gallery.plda
    scores = np.array([gallery.scores(query) for query in queries]).T
    by_row, by_column = scores.mean(axis=1), scores.mean(axis=0)
    centred = scores - by_row[:, None] - by_column + scores.mean()
    if gallery.published:
        by_row, by_column = gallery.last_numbers, np.array([query[-1] for query in queries])

    # A few columns already span the whole matrix. At so low a rank, LAPACK's SVD can fail.
    some = centred[:, : 3 * plda.dimension]
    left = np.linalg.qr(some @ np.linalg.eigh(some.T @ some)[1][:, -plda.dimension :])[0]
    right = centred.T @ left
    enrolled, queried = _Quadratic.fit(left, by_row), _Quadratic.fit(right, by_column)

    values, mixing = (part.real for part in np.linalg.eig(enrolled.form @ queried.form))
    mixing = mixing[:, values.argsort()[np.square(plda.quadratic / plda.cross).argsort().argsort()]]
    inverse = np.linalg.inv(mixing)
    scale = np.sqrt(np.abs(np.sum(inverse @ enrolled.form * inverse, axis=1) / plda.quadratic))
    mixing, inverse = mixing * scale, inverse / scale[:, None]

    # The linear parts are Q·ē + Λ·ā and Q·ā + Λ·ē, without the Λ when C is sent in the clear.
    own, other = inverse @ enrolled.slope / 2, plda.cross * (queried.slope @ mixing)
    q, cross = plda.quadratic, plda.cross * (not gallery.published)
    etas = left @ mixing + (q * own - cross * other) / (q**2 - cross**2)
    return np.asarray(etas * np.sign(etas[0] * first))


@dataclass(frozen=True)
class _Quadratic:
    form: Floats
    slope: Floats

    @classmethod
    def fit(cls, points: Floats, values: Floats) -> "_Quadratic":
        spread = np.append(points.std(axis=0), 1)
        extended = np.column_stack([points, np.ones(len(points))]) / spread
        rows, columns = np.triu_indices(len(spread))
        basis, triangle = np.linalg.qr(extended[:, rows] * extended[:, columns])
        upper = np.zeros((len(spread), len(spread)))
        upper[rows, columns] = np.linalg.solve(triangle, basis.T @ values)
        twice = (upper + upper.T) / np.outer(spread, spread)
        return cls(twice[:-1, :-1] / 2, twice[-1, :-1])
