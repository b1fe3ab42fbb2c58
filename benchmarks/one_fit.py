"""Fit the recommended learner to the arrays in a file, and print its CPU seconds and its labels for the new rows.

It runs under earlier releases too, so that they can be compared.
"""

import json
import pickle
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from shortlist import PartialLabelClassifier

WARM_UP_ROWS = 300

if __name__ == "__main__":
    X, candidates, X_new = pickle.loads(Path(sys.argv[1]).read_bytes())
    with threadpool_limits(1):
        PartialLabelClassifier().fit(X[:WARM_UP_ROWS], candidates[:WARM_UP_ROWS])
        started = time.process_time()
        labels = PartialLabelClassifier().fit(X, candidates).predict(X_new)
    print(json.dumps({"seconds": time.process_time() - started, "labels": labels.tolist()}))
