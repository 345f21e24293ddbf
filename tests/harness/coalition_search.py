"""What the search for coalitions is checked and measured with."""

from itertools import combinations


def brute_force(series, value):
    """The value of the best division, by trying every one."""
    if not (series := list(series)):
        return 0.0
    first, *rest = series
    return max(
        value((first, *partners)) + brute_force((s for s in rest if s not in partners), value)
        for size in range(len(series))
        for partners in combinations(rest, size)
    )


def finish(job):
    """The result of a job that needs no history, and its work."""
    work = 0.0
    while True:
        try:
            work += next(job).work
        except StopIteration as finished:
            return finished.value, work
