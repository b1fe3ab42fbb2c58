"""Run the command in this process, through its real entry point, and read what it wrote."""

import shlex

import pandas as pd

from support.sweeps import shortlist

BIRDS = "birds.csv --candidates species --id clip"


def ok(line):
    result = shortlist(*shlex.split(line))
    assert result.exit_code == 0, result.output
    return result


def refused(line):
    """The message."""
    result = shortlist(*shlex.split(line))
    assert result.exit_code == 2 and not result.stdout, result.output
    return result.stderr


def table(path):
    text = dict.fromkeys(["id", "label", "runner_up", "reason", "candidates", "truth", "shortlist_source"], str)
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values={"runner_up_confidence": ""})
