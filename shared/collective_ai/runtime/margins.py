"""What is judged by a margin, and not by a band: golden signals, outliers and siblings."""

#: Latency is harmful when it is this share above what it is compared with. Hardware and load
#: move it by a quarter or so, and a median of a hundred requests is known to about a tenth.
LATENCY_RISE = 0.5
#: A smaller share of failing requests is within the usual objective of 99% or so.
FAILING_SHARE = 0.01
#: What is off must come back within this share of its margin, so that it does not flap.
RETURN_SHARE = 0.5


def delta_at(margins: float) -> float:
    """For what is so many margins off. The level at which it is back stands for a band's edge."""
    return 1 - RETURN_SHARE / margins
