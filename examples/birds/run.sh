#!/bin/sh
# From a table of candidate labels to cleaned labels and a model. The calls in birds.csv are made up.
# The results go into the current folder. Pass --force to replace those of an earlier run.
set -eu
here=$(dirname "$0")

shortlist info "$here/birds.csv" --candidates species
shortlist clean "$here/birds.csv" --candidates species --id clip --out cleaned.csv "$@"
shortlist fit "$here/birds.csv" --candidates species --id clip --out model "$@"
shortlist predict model "$here/new.csv" --out labels.csv "$@"
