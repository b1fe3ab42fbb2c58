"""Bags of words with many weak cues, as text has."""

import numpy as np
from scipy import sparse


def word_data(n, q=4, width=1600):
    """Rows of unit length with 30 words, of which 12 are among those of the row's class."""
    rng, y = np.random.default_rng(0), np.arange(n) % q
    words = np.c_[y[:, None] + q * rng.integers(width // q, size=(n, 12)), rng.integers(width, size=(n, 18))]
    values = np.full(words.size, 30**-0.5)
    return sparse.csr_array((values, (np.repeat(np.arange(n), 30), words.ravel())), shape=(n, width)), y
