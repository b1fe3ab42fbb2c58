from . import metrics as metrics
from . import model_selection as model_selection
from . import neighbors as neighbors
from . import noise as noise
from . import stats as stats
from ._dataset import Dataset as Dataset
from ._errors import InputError as InputError
from ._labels import candidate_matrix as candidate_matrix
from ._learners.clpl import CLPL as CLPL
from ._learners.hale import HALE as HALE
from ._learners.ipal import IPAL as IPAL
from ._learners.lalo import LALO as LALO
from ._learners.mlknn import MLKNN as MLKNN
from ._learners.particle import PARTICLE as PARTICLE
from ._learners.plaggd import PLAGGD as PLAGGD
from ._learners.plknn import PLKNN as PLKNN
from ._learners.plsvm import PLSVM as PLSVM
from ._learners.pml import PMLfp as PMLfp
from ._learners.pml import PMLlc as PMLlc
from ._learners.ranksvm import RankSVM as RankSVM
from ._learners.sure import SURE as SURE
from ._readers.reading import read as read
from ._recommended.balancer import CandidateBalancer as CandidateBalancer
from ._recommended.partial_label import PartialLabelClassifier as PartialLabelClassifier
from ._recommended.partial_multi_label import PartialMultiLabelClassifier as PartialMultiLabelClassifier
from ._samplers.cimap import CIMAP as CIMAP

__version__: str
