import re
import tempfile
from contextlib import nullcontext
from typing import Any

import click

from shortlist_pipeline._cli import options


@click.command("evaluate", short_help="Cross-validate learners on one data set.")
@click.argument("data")
@options.learner_option(multiple=True)
@options.set_option
@click.option(
    "--sampler", "samplers", metavar="NAME", multiple=True, help="none, ros, smote, pos or auto. May be repeated."
)
@click.option("--noise", metavar="SETTING", help="False candidates to add to the truth, such as p=0.3,r=1.")
@click.option("--folds", type=click.IntRange(min=2), metavar="N", help="[default: the file's own split, or 10]")
@click.option("--repeats", type=click.IntRange(min=1), metavar="N", help="Times to draw the folds.  [default: 1]")
@click.option("--out", metavar="RUN", help="Keep the run, with its report, in this folder or URL.")
@options.seed_option
@options.scale_option
@options.neighbors_option
@options.task_option
@options.chunk_rows_option
@options.cluster_options
@options.read_options
def command(
    data: str,
    learners: tuple[str, ...],
    settings: dict[str, Any],
    samplers: tuple[str, ...],
    noise: str | None,
    folds: int | None,
    out: str | None,
    cluster_file: str | None,
    scheduler: str | None,
    reading: dict[str, Any],
    **keys: Any,
) -> None:
    """Cross-validate learners on DATA, a file or a store: a sweep without the YAML.

    Without true labels it gives the covering rate and the approximated accuracy. If only some rows have one, the
    other metrics use those. A small file needs no cluster, and none is started unless you name one.

    \b
    Examples:
      shortlist evaluate birds.csv --candidates species
      shortlist evaluate lost.mat --learner plknn --learner ipal --set n_neighbors=[5,10]
    """
    from shortlist_pipeline._cli.running import run_and_show
    from shortlist_pipeline._cluster import choose_cluster
    from shortlist_pipeline._documents import Document
    from shortlist_pipeline._sweep.api import Running
    from shortlist_pipeline._sweep.request import load_request

    spec = options.given(
        datasets=[{"path": data, **options.given(folds=folds), **reading}],
        noise=noise and options.parse_settings(tuple(re.split(r",(?=\s*[A-Za-z])", noise)), "--noise"),
        samplers=list(samplers) or None,
        learners=[{**settings, "name": name} for name in learners],
        folds=folds,
        **keys,
    )
    request = load_request(Document("evaluate", spec))
    is_asked = cluster_file is not None or scheduler is not None
    running = Running(choose_cluster(cluster_file, scheduler), inline_if_small=not is_asked, report=out is not None)
    with nullcontext(out) if out else tempfile.TemporaryDirectory(prefix="shortlist-") as folder:
        run_and_show(request, folder, running, resumable=out is not None)
