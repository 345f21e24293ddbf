"""How often a healthy fleet pages: series of every usual kind, and no fault.

python -m benchmarks.quality.healthy_fleet [--series 2000] [--days 30] [--every 10] [--seed 0]
"""

import argparse

from tests.harness.simulations.healthy_fleet import pages_by_week, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--every", type=float, default=10, help="seconds between readings")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gaps, pages = run(**vars(options))
    print("gaps:", dict(gaps.most_common()))
    for page in pages:
        print(page["story"])
    print("pages by week:", pages_by_week(pages, options.days))


if __name__ == "__main__":
    main()
