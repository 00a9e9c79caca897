import numpy as np
import pytest

from gpukit import InputError
from gpukit.windows import rolling, window_bounds


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 0}, "size must be 1 or more, not 0"),
        ({"step": -1}, "step must be 1 or more, not -1"),
        ({"size": 2.5}, "size must be a whole number"),
        ({"stat": "average"}, "Unknown statistic 'average'. Choose from: sum, mean"),
        ({"stat": np.mean}, "Unknown statistic"),
        ({"stat": "mean:3"}, "Unknown statistic"),
        ({"stat": []}, "No statistic"),
        ({"stat": "quantile"}, "fraction from 0 to 1"),
        ({"stat": "quantile:90"}, "fraction from 0 to 1"),
        ({"stat": "above:nan"}, "finite threshold"),
        ({"stat": "histogram"}, "go together"),
        ({"bins": [0, 1]}, "go together"),
        ({"stat": "histogram", "bins": 10}, "edges"),
        ({"stat": "histogram", "bins": [3, 3]}, "rising"),
        ({"offsets": [0, 7, 5, 10]}, "never fall"),
        ({"offsets": [4, 10]}, "start at 0"),
        ({"offsets": [0, 9]}, "end at the number of values, 10"),
        ({"min_count": 0}, "min_count must be 1 or more"),
        ({"threads": 0}, "threads must be 1 or more"),
        ({"device": "cuda"}, "Unknown device"),
        ({"values": np.zeros((3, 3))}, "one dimension"),
        ({"values": ["a", "b"]}, "integers or floats"),
        ({"values": np.ma.masked_equal([1, 2, 3], 2)}, "masked"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        rolling(**{"values": np.arange(10), "size": 3, **arguments})


def test_a_window_longer_than_the_values():
    values = np.arange(5, dtype=np.int32)
    assert rolling(values, 6).shape == rolling(values, 10**30).shape == (0,)
    assert rolling(values, 10**30, 10**30, clip=True).tolist() == [2]


def test_the_largest_window():
    assert len(window_bounds([0, 2**31], 2**30, 2**30).start) == 2
    with pytest.raises(InputError, match="at most 1,073,741,824"):
        window_bounds([0, 2**31], 2**30 + 1)


def test_results_are_named_as_asked():
    results = rolling(np.array([1, 2, 4], np.int32), 2, stat=("Mean", "mean", "max"))
    assert {name: result.tolist() for name, result in results.items()} == {
        "Mean": [1.5, 3],
        "mean": [1.5, 3],
        "max": [2, 4],
    }
