from typing import Any

import click

from shortlist_pipeline._cli import labeling_options, options


@click.command("predict", short_help="Label new rows with a stored model.")
@click.argument("model")
@click.argument("data")
@click.option("--out", required=True, metavar="TABLE", help="The .csv or .parquet file to write.")
@options.force_option
@labeling_options.workspace_options
@options.read_options
def command(model: str, data: str, out: str, force: bool, where: dict[str, Any], reading: dict[str, Any]) -> None:
    """Label each row of DATA, a file or a store, with MODEL.

    Columns are matched by name, and those that the model does not know are ignored. The rows need no candidates.

    \b
    Example:
      shortlist predict model new.csv --out labels.csv
    """
    from shortlist_pipeline._labeling.predicting import predict
    from shortlist_pipeline._labeling.workspace import Workspace
    from shortlist_pipeline._outputs.places import output_location
    from shortlist_pipeline._outputs.tables import check_table_target
    from shortlist_pipeline._store import Location

    target = output_location(out, [model, data, reading.get("test")])
    check_table_target(target, force)
    with Workspace(target, **where) as workspace:
        click.echo(f"{predict(Location(model), data, reading, target, force, workspace)}\nTable: {out}")
