from typing import Any

import click

from shortlist_pipeline._cli import labeling_options, options


@click.command("rebalance", short_help="Add rows to the small classes.")
@click.argument("data")
@click.option("--out", required=True, help="The .zarr store, or the .csv or .parquet table, to write.")
@options.force_option
@click.option(
    "--sampling",
    type=click.Choice(["ros", "smote", "pos", "auto"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="One of CIMAP's three ways, or auto for the recommended sampler.",
)
@options.set_option
@options.seed_option
@options.scale_option
@options.neighbors_option
@labeling_options.workspace_options
@options.read_options
def command(
    data: str,
    out: str,
    force: bool,
    sampling: str,
    settings: dict[str, Any],
    seed: int | None,
    scale: str | None,
    neighbors: str | None,
    where: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Write the rows of DATA, a file or a store, followed by new rows for the small classes.

    Each new row is marked and names the row that it was made from. --scale is for the sampler alone: all rows are
    written in their own units. Do not evaluate on the result, whose test rows would have copies in training: give
    `shortlist evaluate` the option --sampler instead.

    \b
    Example:
      shortlist rebalance birds.csv --candidates species --id clip --sampling smote --out balanced.csv
    """
    from shortlist_pipeline._labeling.rebalancing import check_rebalance_target, rebalance
    from shortlist_pipeline._labeling.training import with_settings
    from shortlist_pipeline._labeling.workspace import Workspace
    from shortlist_pipeline._outputs.places import output_location
    from shortlist_pipeline._sweep.methods import find_sampler, make_sampler

    target = output_location(out, [data, reading.get("test")])
    check_rebalance_target(target, force)
    method = with_settings(find_sampler(sampling), settings)
    sampler = make_sampler(method, seed=seed or 0, neighbors=neighbors or "auto")
    with Workspace(target, **where) as workspace:
        click.echo(f"{rebalance(data, reading, sampler, scale or 'none', target, force, workspace)}\nOutput: {out}")
