"""The server's whole part in `bgv`. It needs no key and no SEAL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from voxveil.errors import MissingExtraError, ProtocolError
from voxveil.schemes.search import ring, stripes
from voxveil.schemes.search.layout import SLICE_COUNTS, Layout
from voxveil.schemes.search.ring import DEGREE, Residues

# Up to 8,192 voices, NumPy answers in a small part of the time that compiling takes.
SMALL_CIPHERTEXTS = 1024
_QUERY_COUNTS = {count for slices in SLICE_COUNTS for count in Layout(slices).query_counts}

Multiply = Callable[[Residues, Residues, int], Residues]


def read_block(data: bytes) -> Residues:
    return _read_ciphertexts(data, SLICE_COUNTS, DEGREE)


class Scanner:
    """Multiplies blocks by a query, with compiled code once that is worth its second of compiling.

    A process that searches once, as a command does, never compiles.
    """

    def __init__(self) -> None:
        self._scanned_large = False

    def scan(self, blocks: Sequence[Residues], query: bytes, threads: int) -> Iterable[bytes]:
        """A large scan gives its answers as they come, so that the reply is built meanwhile."""
        positions, residues = stripes.positions_of(query)
        ciphertexts = _read_ciphertexts(residues, _QUERY_COUNTS, len(positions))
        layouts = {Layout(len(block)) for block in blocks}
        if any(len(ciphertexts) not in layout.query_counts for layout in layouts):
            raise ProtocolError("The query does not have the gallery's layout.")
        large = sum(map(len, blocks)) > SMALL_CIPHERTEXTS
        multiply = self._for_large(len(ciphertexts)) if large else ring.multiply

        def answer(some: Sequence[Residues]) -> list[bytes]:
            return [ring.to_wire(multiply(block, ciphertexts, positions.start)) for block in some]

        if not large:
            return answer(blocks)
        # A task is a whole block's worth of work, or handing it over would take longer than it.
        size = DEGREE // len(positions)
        tasks = [blocks[first : first + size] for first in range(0, len(blocks), size)]
        done = map(answer, tasks) if threads == 1 else _in_threads(answer, tasks, threads)
        return chain.from_iterable(done)

    def _for_large(self, slices: int) -> Multiply:
        if not self._scanned_large:
            self._scanned_large = True
            return ring.multiply
        try:
            from voxveil.schemes.search import kernel
        except (MissingExtraError, ImportError):  # Numba refuses a NumPy that is too new for it
            return ring.multiply
        return ring.multiply if slices % kernel.UNROLLED else kernel.multiply


def _read_ciphertexts(data: bytes, counts: Iterable[int], positions: int) -> Residues:
    if len(data) not in [count * 2 * positions * ring.RESIDUE_BYTES for count in counts]:
        raise ProtocolError("The block or query does not have the length of any layout.")
    ciphertexts = ring.from_wire(data, 2, positions)
    if not ciphertexts[:, 1].any(axis=1).all():
        raise ProtocolError("The block or query holds a ciphertext that hides nothing.")
    return ciphertexts


def _in_threads(
    answer: Callable[[Sequence[Residues]], list[bytes]],
    tasks: Sequence[Sequence[Residues]],
    threads: int,
) -> Iterator[list[bytes]]:
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(answer, tasks)
