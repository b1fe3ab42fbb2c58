from ._models import load_model as load_model
from ._models import save_model as save_model
from ._sweep.api import run_sweep as run_sweep
