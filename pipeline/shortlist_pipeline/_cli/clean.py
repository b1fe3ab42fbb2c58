from typing import Any

import click

from shortlist_pipeline._cli import labeling_options, options


@click.command("clean", short_help="Find each row's most likely label.")
@click.argument("data")
@click.option("--out", required=True, metavar="TABLE", help="The .csv or .parquet file to write.")
@options.force_option
@labeling_options.training_options
@labeling_options.workspace_options
@options.read_options
def command(
    data: str,
    out: str,
    force: bool,
    learner: str,
    settings: dict[str, Any],
    where: dict[str, Any],
    reading: dict[str, Any],
    **choices: Any,
) -> None:
    """Choose among the candidates of each row of DATA, a file or a store.

    The table has a row for each of DATA's, with the label, its confidence and the runner-up. Its column `check` marks
    the rows most worth a person's time. Correct those in DATA and run it again: the other rows gain too.

    A small file needs no cluster, and none is started unless you name one.

    \b
    Example:
      shortlist clean birds.csv --candidates species --id clip --out cleaned.csv
    """
    from shortlist_pipeline._labeling.cleaning import clean
    from shortlist_pipeline._labeling.training import Recipe
    from shortlist_pipeline._labeling.workspace import Workspace
    from shortlist_pipeline._outputs.places import output_location
    from shortlist_pipeline._outputs.tables import check_table_target

    target = output_location(out, [data, reading.get("test")])
    check_table_target(target, force)
    recipe = Recipe.checked(learner, settings, **options.given(**choices))
    with Workspace(target, **where) as workspace:
        click.echo(f"{clean(data, reading, recipe, target, force, workspace)}\nTable: {out}")
