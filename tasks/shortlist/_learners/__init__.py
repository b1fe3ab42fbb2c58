"""The papers' learners, one to a file. `shortlist._registry` lists them."""
