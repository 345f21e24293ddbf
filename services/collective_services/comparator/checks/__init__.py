"""One check for each way in which a series can be wrong.

| Check         | Gap kinds                                    |
|---------------|----------------------------------------------|
| `absence`     | `silent`; `wait` learns how long to wait     |
| `limits`      | `invalid`, `limit`                           |
| `late`        | Those two and `deviation`, for late readings |
| `predictions` | `mismatch`, and `silent` at a deadline       |
| `departures`  | `deviation`, `drift`, `volatility`, `stuck`, `dwell` |
| `states`      | `deviation`, for booleans, strings and codes |
| `workloads`   | `deviation` and `sibling`, of golden signals |
| `projection`  | `projected`                                  |
| `relations`   | `relation`; the core calls it separately     |

To add a gap kind:

1. Add its name to `GapKind` in `collective_ai.runtime.protocol.events`.
2. Write a class with the `base.Check` protocol; `limits` is the shortest example. Give it a
   `Condition` of its own, which it raises with `report.gap` and clears with `report.end`.
3. List it in `Comparator._checks`, and any state that it keeps in `columns.COLUMNS`. If it must
   act on ticks or commands, call it from the core's `_tick`, `_accept` and `_retire`.
4. In focus, give it a headline in `incidents.story._HAPPENED`. It is grouped, weighed and diagnosed
   as a wrong value, unless `incidents.incident.family_of` says otherwise.
5. List it in the dashboard's `pages/gaps.js` and in docs/gaps.md.
6. Kinds and columns are stored, so follow `state.migrations`.
"""
