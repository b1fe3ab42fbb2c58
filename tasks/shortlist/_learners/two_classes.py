"""Our scores are always rows x labels, but for two classes scikit-learn's tools want one score for each row.

They have no way of asking for it, so we look at who is calling.
"""

import inspect
from types import FrameType

_PASSING_THROUGH = ("sklearn.", "joblib.")  # such as a pipeline's or a search's own `decision_function`
_WANTING_ONE_SCORE = {"sklearn.utils._response", "sklearn.calibration", "sklearn.multiclass"}


def caller_wants_one_score() -> bool:
    """Whether the caller's result goes to a scorer, calibrator or the like of scikit-learn, and not to users' code."""
    here = inspect.currentframe()
    frame: FrameType | None = here and here.f_back and here.f_back.f_back
    wanted = False
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(_PASSING_THROUGH):
        wanted |= module in _WANTING_ONE_SCORE
        if metric := getattr(frame.f_locals.get("self"), "_score_func", None):  # a scorer, perhaps of the user's metric
            return wanted and getattr(metric, "func", metric).__module__.startswith("sklearn.")
        frame = frame.f_back
    return wanted
