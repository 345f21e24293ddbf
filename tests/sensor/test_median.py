import numpy as np

from collective_services.sensor.siblings.median import median_in_place


def test_it_is_numpys_median_with_ties_and_without():
    random = np.random.default_rng(0)
    for count in range(1, 200):
        for values in (random.normal(size=count), random.integers(0, 3, count).astype(float)):
            assert median_in_place(values.copy()) == np.median(values)
