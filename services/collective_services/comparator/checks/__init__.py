"""One check for each way in which a series can be wrong.

| Check         | Gap kinds                                    |
|---------------|----------------------------------------------|
| `absence`     | `silent`; `cadence` learns how long to wait  |
| `limits`      | `invalid`, `limit`                           |
| `late`        | Those two and `deviation`, for late readings |
| `predictions` | `mismatch`, and `silent` at a deadline       |
| `departures`  | `deviation`, `drift`, `volatility`, `stuck`  |
| `states`      | `deviation`, for booleans, strings and codes |
| `relations`   | `relation`                                   |
| `workloads`   | `deviation` and `sibling`, of golden signals |

To add a gap kind:

1. Add its name to `GapKind` in `collective_ai.runtime.protocol.events`.
2. Write a class with the `report.Check` protocol; `limits` is the shortest example. Give it a
   `report.Condition` of its own, which it raises with `gap` and clears with `end`.
3. List it in `Comparator._checks`, and any state that it keeps in `core.COLUMNS`. A new column
   changes the stored format, so it needs a migration.
4. Give it a headline in `focus.incidents.story`, and a row in docs/gaps.md.
"""
