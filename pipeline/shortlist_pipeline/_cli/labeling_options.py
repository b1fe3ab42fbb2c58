"""The options that `clean`, `fit`, `predict` and `rebalance` share."""

import functools
from typing import Any

import click

from shortlist_pipeline._cli import options
from shortlist_pipeline._cli.options import Command


def workspace_options(command: Command) -> Command:
    """Where the work is done. They reach the command as the dict `where`, the arguments of a `Workspace`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> Any:
        where = {name: arguments.pop(name) for name in ("cluster_file", "scheduler", "scratch", "chunk_rows")}
        return command(where=where, **arguments)

    scratch = click.option(
        "--scratch", metavar="FOLDER", help="A folder or URL for a cluster's working data.  [default: beside --out]"
    )
    return options.cluster_options(scratch(options.chunk_rows_option(gathered)))


def training_options(command: Command) -> Command:
    """`learner`, `settings`, `task`, `seed`, `scale` and `neighbors`."""
    own = (options.task_option, options.seed_option, options.scale_option, options.neighbors_option)
    for option in reversed((options.learner_option(), options.set_option, *own)):
        command = option(command)
    return command
