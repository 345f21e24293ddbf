"""What is measured of a series. Nothing here decides whether a reading is a gap.

- `statistics`: nine running statistics, updated for every reading, in the `BASELINE` record.
- `envelope` and `blocks`: how far each of them normally strays.
- `usual`: the range that is usual for each hour.
- `repeats`, `stillness` and `cycles`: how long the series stays on a value, near it, or at a level.
- `precedent`: its largest past excursions, and when they came.
- `evidence`: all of that for one unusual reading, as the scorer takes it.
"""
