from typing import Any

import click

from shortlist._errors import InputError
from shortlist_pipeline._cli import labeling_options, options


@click.command("fit", short_help="Train a model and store it.")
@click.argument("data")
@click.option("--out", required=True, metavar="MODEL", help="The folder or URL to write.")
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
    """Train on DATA, a file or a store, and store the model with its preprocessing and its names.

    A small file needs no cluster, and none is started unless you name one.

    \b
    Example:
      shortlist fit birds.csv --candidates species --id clip --out model
    """
    from shortlist_pipeline._labeling.training import Recipe, fit
    from shortlist_pipeline._labeling.workspace import Workspace
    from shortlist_pipeline._models import check_model_target
    from shortlist_pipeline._outputs.places import output_location

    target = output_location(out, [data, reading.get("test")])
    check_model_target(target, force)
    recipe = Recipe.checked(learner, settings, **options.given(**choices))
    if recipe.method.source:
        raise InputError(f"A model holds no code, so {learner} cannot be stored. Choose one of shortlist's learners.")
    with Workspace(target, **where) as workspace:
        click.echo(f"{fit(data, reading, recipe, target, force, workspace)}\nModel: {out}")
