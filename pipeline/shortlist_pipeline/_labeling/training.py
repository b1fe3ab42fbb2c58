"""From a data set and the command's options to a fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shortlist._blocks import fixed_spans, row_bytes
from shortlist._errors import InputError
from shortlist._metric_table import MULTI, SINGLE
from shortlist._toolkit import fit_preparation
from shortlist_pipeline._labeling.columns import identifier_warning
from shortlist_pipeline._labeling.data import Data, has_truth, label_counts
from shortlist_pipeline._labeling.workspace import Workspace, in_one_task
from shortlist_pipeline._messages import counted, log
from shortlist_pipeline._models import TableModel, save_model
from shortlist_pipeline._store import Location
from shortlist_pipeline._sweep.folds import in_form_for
from shortlist_pipeline._sweep.methods import SWEEP_KEYS, Method, find_learner, learner_task, make_learner

_MEANINGS = {SINGLE: "one candidate of each row is true", MULTI: "several candidates of a row may be true"}


@dataclass(frozen=True)
class Recipe:
    """What to train. `task` is None until it is settled."""

    method: Method
    task: str | None = None
    scale: str = "none"
    seed: int = 0
    neighbors: str = "auto"

    @classmethod
    def checked(cls, name: str, settings: dict[str, Any], **options: Any) -> "Recipe":
        """Makes every check that needs no data."""
        recipe = cls(with_settings(find_learner(name), settings), **options)
        if recipe.task == MULTI and learner_task(recipe.method) == SINGLE:
            raise InputError(f"{name} gives each row one label, but the task is {MULTI}. Choose auto or hale.")
        if recipe.task or recipe.method.name != "auto":  # otherwise the data says which learner's parameters count
            recipe.learner()
        return recipe

    def learner(self) -> Any:
        return make_learner(self.method, task=self.task or SINGLE, seed=self.seed, neighbors=self.neighbors)


@dataclass(frozen=True, eq=False)
class Training:
    """A recipe with its task settled, the rows of a data set and those of them to learn from."""

    recipe: Recipe
    data: Data
    is_blank: np.ndarray

    @property
    def rows(self) -> Data:
        return self.data.take(np.flatnonzero(~self.is_blank))

    @property
    def is_blockwise(self) -> bool:
        return getattr(self.recipe.learner(), "_blockwise", False)


def with_settings(method: Method, settings: dict[str, Any]) -> Method:
    for key in sorted(SWEEP_KEYS & settings.keys()):
        raise InputError(f"--set {key} is for sweeps and `shortlist evaluate` only. Leave it out.")
    return replace(method, settings=settings)


def fit(source: str, reading: dict[str, Any], recipe: Recipe, out: Location, force: bool, workspace: Workspace) -> str:
    """Train on `source` and store the model. Returns a line for the user."""
    training = plan_training(source, reading, recipe, workspace)
    model = train(training) if training.is_blockwise else in_one_task("fit", train, training)
    save_model(model, out, force=force)
    return (
        f"Fitted {type(model.learner).__name__} to {counted(int((~training.is_blank).sum()), 'row')} and "
        f"{counted(len(model.label_names), 'label')}."
    )


def plan_training(source: str, reading: dict[str, Any], recipe: Recipe, workspace: Workspace) -> Training:
    """Open the data, settle the task and the rows to learn from, and tell the user of both."""
    data = training_part(workspace.open(source, reading))
    recipe = replace(recipe, task=_settle_task(recipe, data))
    workspace.require_fit(recipe.method.name, recipe.learner(), data)
    if warning := identifier_warning(data.block(fixed_spans(data.n_rows, row_bytes(data.X))[0])):
        log.warning("%s", warning)
    is_blank = blank_rows(data, known_empty_is_blank=recipe.task == SINGLE)
    if is_blank.any():
        log.info("Training without %s (no candidate).", counted(int(is_blank.sum()), "blank row"))
    return Training(recipe, data, is_blank)


def training_part(data: Data) -> Data:
    if data.n_test:
        log.info("The source's test part (%s) is left out.", counted(data.n_test, "row"))
    return data.take(range(data.n_rows - data.n_test))


def blank_rows(data: Data, *, known_empty_is_blank: bool = True) -> np.ndarray:
    """The rows without a candidate. In multi-label data, one that is known to have no label is an example."""
    is_blank = label_counts(data.candidates) == 0
    if is_blank.all():
        raise InputError(f"{data.source}: no row has a candidate. Name their column with --candidates.")
    if known_empty_is_blank or data.truth is None:
        return is_blank
    return is_blank & ~(has_truth(data) & (label_counts(data.truth) == 0))


def has_several_true_labels(data: Data) -> bool:
    return data.truth is not None and bool((label_counts(data.truth) > 1).any())


def _settle_task(recipe: Recipe, data: Data) -> str:
    several = has_several_true_labels(data)
    if task := recipe.task:
        reason = "as --task says"
    elif task := learner_task(recipe.method):
        reason = f"since {recipe.method.name} is made for that"
    elif data.truth is not None:
        task, reason = MULTI if several else SINGLE, "as in the true labels"
    else:
        task, reason = SINGLE, f"by default; if several may be, pass --task {MULTI}"
    log.info("Task: %s (%s), %s.", task, _MEANINGS[task], reason)
    if several and task == SINGLE:
        log.warning("Some rows have several true labels, but each will get only one. See --task and --learner.")
    return task


def train(training: Training) -> TableModel:
    recipe, learner = training.recipe, training.recipe.learner()
    data = training.rows if training.is_blockwise else training.rows.loaded()
    log.info("Fitting %s to %s.", type(learner).__name__, counted(data.n_rows, "row"))
    preparation = fit_preparation(data.X, recipe.scale)
    learner.fit(*in_form_for(learner, preparation.apply(data.X), data.candidates))
    return TableModel(learner, str(recipe.task), data.label_names, data.feature_names, data.schema, preparation)
