"""Declarations for the classes that do not yet carry their own."""

from dataclasses import fields
from pkgutil import resolve_name

import shortlist
from shortlist._stored import DECLARED, stored

RECORDS = {
    "preparation": "_preparation.Preparation",
    "neighbor-index": "neighbors._index.NeighborIndex",
    "neighbor-cells": "neighbors._partition.Cells",
    "regression": "_recommended.smoother.Regression",
    "kernel": "_recommended.kernel.Kernel",
    "scaling": "_recommended.scalings.Scaling",
    "robust-scaling": "_recommended.scalings.RobustScaling",
    "class-curve": "_recommended.calibration.ClassCurve",
    "label-curve": "_recommended.calibration.LabelCurve",
    "companions": "_recommended.companions.Companions",
    "finish": "_recommended.partial_multi_label.Finish",
}


def declare_remaining() -> None:
    for name, last in (("PartialLabelClassifier", "curve"), ("PartialMultiLabelClassifier", "finish")):
        if (kind := getattr(shortlist, name)) not in DECLARED:
            stored(name, regression="_regression", **{last: f"_{last}"})(kind)
    for name, path in RECORDS.items():
        if name not in DECLARED and (kind := resolve_name(f"shortlist.{path}")) not in DECLARED:
            stored(name, *(each.name for each in fields(kind) if each.init))(kind)
