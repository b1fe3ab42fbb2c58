"""Sweeps: a spec becomes a plan of fits, which a driver hands to workers in units and collects in a run folder."""
