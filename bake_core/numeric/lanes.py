"""Field types for a record of several items side by side, so that a loop over its lanes becomes vector instructions."""

import numpy as np

LANES = 16
NUMBERS, VALUES, VECTORS = (np.int32, LANES), (np.float32, LANES), (np.float32, (3, LANES))
