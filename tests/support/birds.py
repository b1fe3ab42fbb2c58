"""A made-up table of bird calls, as in examples/birds."""

import numpy as np
import pandas as pd

# pitch in kHz, seconds, notes per second, hour of the day; and the likeliest habitat
SPECIES = {
    "blackbird": ((2.4, 2.6, 4.0, 8.0), "garden"),
    "robin": ((4.4, 2.4, 7.0, 8.0), "garden"),
    "wren": ((5.6, 5.0, 13.0, 10.0), "wood"),
    "skylark": ((3.8, 9.0, 11.0, 12.0), "field"),
    "owl": ((0.9, 1.6, 1.5, 20.0), "wood"),
}


def bird_table(n=150, seed=0, first_clip=1):
    """The table and each row's true species. Most rows have one or two false candidates."""
    rng = np.random.default_rng(seed)
    names = np.array(list(SPECIES))
    truth = rng.choice(names, size=n, p=[0.36, 0.28, 0.18, 0.11, 0.07])
    values = np.array([SPECIES[name][0] for name in truth]) * rng.lognormal(0, 0.25, size=(n, 4))
    habitats = [SPECIES[name][1] if rng.random() < 0.7 else rng.choice(["field", "garden", "wood"]) for name in truth]
    false = [rng.choice(names[names != name], size=rng.choice(3, p=[0.25, 0.5, 0.25]), replace=False) for name in truth]
    table = {
        "clip": [f"{number:03}" for number in range(first_clip, first_clip + n)],
        "pitch_khz": values[:, 0].round(2),
        "seconds": values[:, 1].round(1),
        "notes_per_second": values[:, 2].round(1),
        "hour": values[:, 3].round().astype(int).clip(0, 23),
        "habitat": list(map(str, habitats)),
        "species": ["; ".join(sorted([name, *others])) for name, others in zip(truth, false, strict=True)],
    }
    return pd.DataFrame(table), truth
