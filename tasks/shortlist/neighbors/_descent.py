"""The search among the rows of one cell, by pynndescent (Dong, Moses and Li's NN-descent)."""

import logging
import sys
import threading
import warnings

import numpy as np
from scipy import sparse

from shortlist._blocks import Block
from shortlist.neighbors._distances import NOT_FOUND, Neighbors, direct_distances, keep_nearest
from shortlist.neighbors._exact import float32_frame, nearest

_LEAST_WIDTH = 20  # in a cell this many lose about one true neighbour in a hundred; narrower lists get stuck
_SETTLED = 0.02  # the share of the lists that may still change; the rounds after that find next to nothing
_LEAST_ROWS = 128  # fewer rows than this fill one or two leaves, in which every pair is measured anyway
_SPARE = 2  # float32 may misjudge which of the last neighbours are nearest

# Two searches at once from threads of one process can abort it.
_one_at_a_time = threading.Lock()


def descend(rows: Block, k: int, seed: int) -> Neighbors:
    """About the k nearest of each row among the rows, itself included, at directly computed distances."""
    n = rows.shape[0]
    width = max(_LEAST_WIDTH, k + 4 * _SPARE)
    if n < max(_LEAST_ROWS, 2 * width):
        return nearest(rows, rows, k)
    framed = float32_frame(rows)(rows)[0]
    if sparse.issparse(framed):
        framed = sparse.csr_matrix(framed)  # pynndescent 0.6 and earlier take a sparse array for a dense one
    with _one_at_a_time, warnings.catch_warnings():
        if "pynndescent" not in sys.modules:
            logging.getLogger("shortlist").warning("Loading pynndescent. Its first use compiles for a few minutes.")
        from pynndescent import NNDescent

        warnings.filterwarnings("ignore", "Failed to correctly find n_neighbors")  # the caller fills the gaps
        # One thread, because the result depends on their number.
        index = NNDescent(framed, n_neighbors=width, delta=_SETTLED, random_state=seed, n_jobs=1)
        proposed = index.neighbor_graph[0][:, : k + _SPARE].astype(np.int64)
    missing = proposed < 0
    distances = direct_distances(rows, rows, np.where(missing, 0, proposed))
    return keep_nearest(np.arange(n), np.where(missing, NOT_FOUND, proposed), distances, n, k)
