"""How often focus hears that a condition still holds."""

from collective_ai.runtime.kernels import borrowing_kernel


@borrowing_kernel
def is_news_due(readings: int, waits_to_page: bool) -> bool:
    """News is due at the 2nd, 4th, 8th, ... reading.

    With `page_after_seconds`, focus must hear soon after the wait is over, so news comes sixteen
    times for each doubling.
    """
    lowest_bit = readings & -readings
    return readings < (32 if waits_to_page else 2) * lowest_bit
