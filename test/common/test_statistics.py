import numpy as np

from gvf_nexting.common.statistics import geometric_mean


def test_the_geometric_mean_leaves_out_what_was_not_measured():
    means = geometric_mean([[2, 8, np.nan], [1, 3, 9], [np.nan] * 3])
    np.testing.assert_allclose(means, [4, 3, np.nan])
    assert np.isnan(geometric_mean([]))


def test_one_exact_signal_does_not_hide_the_others():
    assert geometric_mean([0, 4]) > geometric_mean([0, 1]) > 0
