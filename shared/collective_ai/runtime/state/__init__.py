"""How services keep, save and load their state.

- `table`: a partition's state, as arrays with one row for each series.
- `baselines`: the state that a series has once for each mode of its machine.
- `series_rules`: per-room settings as arrays that kernels can read. They are not saved.
- `codec`: a saved state as bytes.
- `migrations`, then `strict`: convert what an older release saved, then check that it fits.
"""
