"""The bound on a forecast curve, which the API, the client and the predictor share."""

POINTS_MAX = 1000


def require_points(points: int | None) -> int | None:
    if points is not None and (type(points) is not int or not 1 <= points <= POINTS_MAX):
        raise ValueError(f"points must be a whole number from 1 to {POINTS_MAX}, not {points!r}")
    return points
