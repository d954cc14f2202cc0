import numpy as np
from lumel.bake_core.light.clusters import Clusters


def test_members_are_weighed_against_their_own_cluster_alone():
    clusters = Clusters(*[None] * 5, offsets=np.array([0, 3, 4, 6]), members=np.array([4, 0, 2, 5, 1, 3]))
    members, counts = clusters.weightiest(np.array([8, 0.02, 3, 0.1, 4, 0]), 0.5)
    assert (members.tolist(), counts.tolist()) == ([4, 0, 5, 3], [2, 1, 1])
