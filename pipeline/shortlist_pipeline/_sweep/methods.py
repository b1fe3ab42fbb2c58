"""Find learners and samplers by the names that specs and commands give them."""

import hashlib
import importlib
import importlib.util
import inspect
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from shortlist._errors import InputError, did_you_mean
from shortlist._metric_table import MULTI, SINGLE
from shortlist._toolkit import LEARNERS, estimator_class

RECOMMENDED = {SINGLE: "PartialLabelClassifier", MULTI: "PartialMultiLabelClassifier"}
LEARNER_NAMES = {name.lower(): name for name in LEARNERS}
SAMPLINGS = ("ros", "smote", "pos")

# Keys of a spec's entry that tell the sweep how to use the estimator, and are not its parameters.
SWEEP_KEYS = frozenset({"tune", "tune_folds", "label_set", "before_split"})

_NOT_THE_USERS = {"shortlist", "sklearn", *sys.stdlib_module_names}
_imported_sources: dict[str, str] = {}  # by module: the hash of its file when this process imported it


@dataclass(frozen=True)
class Method:
    """A learner or sampler with one setting of its keys.

    For a user's class, `source` is the hash of its code and `folders` are searched for it after `sys.path`.
    """

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    folders: tuple[str, ...] = ()

    @property
    def params(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in SWEEP_KEYS}

    @cached_property
    def settings_json(self) -> str:
        return json.dumps(self.settings, sort_keys=True)

    def __hash__(self) -> int:
        return hash((self.name, self.settings_json, self.source))


def find_learner(name: str, folders: Sequence[str] = (".",)) -> Method:
    """The learner called `name`: one of ours, `auto`, or a user's `module:Class`."""
    return _find("learner", name, ["auto", *LEARNER_NAMES], folders)


def find_sampler(name: str, folders: Sequence[str] = (".",)) -> Method:
    return _find("sampler", name, ["none", "auto", *SAMPLINGS], folders)


def learner_class(method: Method, task: str) -> Any:
    if method.source:
        return users_class(method)
    return estimator_class(RECOMMENDED[task] if method.name == "auto" else LEARNER_NAMES[method.name])


def learner_task(method: Method) -> str | None:
    """The kind of data that the learner is made for, if it says."""
    return None if method.name == "auto" else getattr(learner_class(method, SINGLE), "_task", None)


def make_learner(method: Method, *, task: str, seed: int, neighbors: str = "auto") -> Any:
    """An unfitted learner with checked parameters. It gets `seed` and `neighbors` if it takes them and has none."""
    return _construct(learner_class(method, task), method, {}, seed, neighbors)


def make_sampler(method: Method, *, seed: int, neighbors: str = "auto") -> Any:
    """The same for a sampler, or `None` for the one called "none"."""
    if method.name == "none":
        if method.settings:
            raise InputError(f"the sampler none takes no parameters, but has {next(iter(method.settings))!r}.")
        return None
    if method.name in SAMPLINGS:
        return _construct(estimator_class("CIMAP"), method, {"sampling": method.name}, seed, neighbors)
    sampler_class = users_class(method) if method.source else estimator_class("CandidateBalancer")
    return _construct(sampler_class, method, {}, seed, neighbors)


def users_class(method: Method) -> Any:
    """The class as its file is now, which must be as it was when the fit was planned."""
    found, source = _import(method.name, method.folders)
    if source != method.source:
        raise InputError(f"the code of {method.name} here is not the code that the sweep was started with.")
    return found


def check_users_class(method: Method) -> None:
    users_class(method)


def _find(kind: str, name: str, ours: list[str], folders: Sequence[str]) -> Method:
    if name.lower() in ours:
        return Method(name.lower())
    if ":" not in name and "." not in name:
        raise InputError(f"there is no {kind} {name!r}. {did_you_mean(name, ours)} Name your own as module:Class.")
    absolute = tuple(dict.fromkeys(str(Path(folder).absolute()) for folder in folders))
    found, source = _import(name, absolute)
    needed = "fit" if kind == "learner" else "fit_resample"
    if not inspect.isclass(found) or not hasattr(found, needed):
        raise InputError(f"{name} is not a {kind}: it must be a class with a {needed} method.")
    return Method(name, source=source, folders=absolute)


def _construct(estimator_type: Any, method: Method, fixed: Mapping[str, Any], seed: int, neighbors: str) -> Any:
    signature = inspect.signature(estimator_type).parameters
    names = [name for name in signature if name not in fixed]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.values())
    for key in method.params:
        if key not in names and not takes_any:
            hint = did_you_mean(key, names) if names else "It takes none."
            raise InputError(f"{method.name} has no parameter {key!r}. {hint}")
    params = {**fixed, **method.params}
    if "random_state" in signature and params.get("random_state", signature["random_state"].default) is None:
        params["random_state"] = seed
    if "neighbors" in signature and signature["neighbors"].default == "auto":
        params.setdefault("neighbors", neighbors)
    try:
        estimator = estimator_type(**params)
    except Exception as error:
        raise InputError(f"{method.name} cannot be made with {method.params} ({error}). Check them.") from None
    if hasattr(estimator, "_check_parameters"):
        estimator._check_parameters()
    return estimator


def _import(path: str, folders: Sequence[str]) -> tuple[Any, str]:
    """The object at `path`, and the hash of the files that define it and its bases."""
    module_name, _, name = path.rpartition(":" if ":" in path else ".")
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    try:
        if module_name not in sys.modules:
            importlib.invalidate_caches()
        module = importlib.import_module(module_name)
        _reload_if_edited(module_name)
        for base in reversed(_own_modules(getattr(module, name, None))):
            if _reload_if_edited(base):
                importlib.reload(module)
    except Exception as error:
        raise InputError(
            f"{path} cannot be imported ({type(error).__name__}: {error}). "
            "Put its module beside the spec or in the current folder, or install it."
        ) from None
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if inspect.isclass(value)]
        raise InputError(f"{module_name} has no class {name!r}. {did_you_mean(name, classes)}")
    found = getattr(module, name)
    sources = [_file_hash(base) for base in dict.fromkeys([module_name, *_own_modules(found)])]
    return found, hashlib.sha256(" ".join(sources).encode()).hexdigest()


def _own_modules(found: Any) -> list[str]:
    modules = dict.fromkeys(base.__module__ for base in getattr(found, "__mro__", ()))
    return [module for module in modules if module.partition(".")[0] not in _NOT_THE_USERS]


def _file_hash(module_name: str) -> str:
    file = getattr(sys.modules[module_name], "__file__", None)
    return hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest() if file else ""


def _reload_if_edited(module_name: str) -> bool:
    """Workers outlive runs, and would otherwise store the old code's results under the new code's name."""
    current = _file_hash(module_name)
    if _imported_sources.setdefault(module_name, current) == current:
        return False
    module = sys.modules[module_name]
    # Python tells a stale compiled file by size and time in whole seconds, which a quick edit can leave alike.
    Path(importlib.util.cache_from_source(str(module.__file__))).unlink(missing_ok=True)
    importlib.reload(module)
    _imported_sources[module_name] = current
    return True
