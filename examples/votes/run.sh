#!/bin/sh
# From five listeners' votes on bird calls to labels and a model. The calls, the listeners and their votes are made up:
# dev mostly guesses, and cleo often hears a wren as a robin.
# The results go into the current folder. Pass --force to replace those of an earlier run.
set -eu
here=$(dirname "$0")

shortlist info "$here/items.csv" --id id --votes "$here/votes.csv"
shortlist clean "$here/items.csv" --id id --votes "$here/votes.csv" --out labels.csv --sources-out sources.csv "$@"
shortlist fit "$here/items.csv" --id id --votes "$here/votes.csv" --out model "$@"
