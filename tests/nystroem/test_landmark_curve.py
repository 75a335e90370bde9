import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from condex import Nystroem, landmark_curve
from condex.bench.nystroem import kernel_error
from samples import smooth


@pytest.mark.parametrize(("sample_size", "tolerance"), [(1200, 1e-9), (400, 0.2)])
def test_the_estimate_is_the_error_on_the_whole_matrix(sample_size, tolerance):
    X = smooth(1200, 5)[0]
    curve = landmark_curve(X, [10, 60], ["kmeans"], sample_size=sample_size, gamma=1.0)
    fits = (Nystroem(n_components=size, gamma=1.0).fit_transform(X) for size in (10, 60))
    errors = [kernel_error(features, rbf_kernel(X, gamma=1.0)) for features in fits]
    assert_allclose(curve.errors["kmeans"], errors, rtol=tolerance)


def test_it_suggests_the_fewest_landmarks_that_meet_the_tolerance():
    curve = landmark_curve(smooth(300, 4)[0], [8, 2, 4, 3000], kernel="linear", tolerance=1e-6)
    assert curve.sizes.tolist() == [2, 4, 8, 300]
    assert (curve.suggested_size, curve.meets_tolerance) == (4, True)
    assert "suggested: 4 by" in repr(curve)


def test_it_says_when_no_size_is_enough():
    curve = landmark_curve(rbf_kernel(smooth(200)[0], gamma=50), [5, 10], kernel="precomputed")
    assert (curve.suggested_size, curve.meets_tolerance) == (10, False)
    assert "not within the tolerance" in repr(curve)


def test_the_plot_has_a_line_for_each_method():
    curve = landmark_curve(smooth(100)[0], [5, 10], ["uniform", "leverage"])
    lines = curve.plot(Figure().subplots()).get_lines()
    assert [line.get_label() for line in lines[:2]] == ["uniform", "leverage"]
    assert_allclose(lines[1].get_ydata(), curve.errors["leverage"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"sizes": []},
        {"sizes": [0]},
        {"methods": []},
        {"tolerance": 0},
        {"sample_size": 10**6},
        {"landmarks": "kmeans"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        landmark_curve(smooth(30)[0], **arguments)
