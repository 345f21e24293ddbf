"""Users' files as recordings. DuckDB parses, converts and sorts, and spills to disk if it must.

- `formats`: each kind of file as a `tables.Table`, which is columns of cells
- `columns`: which columns hold times, names and values
- `times`, `zones`, `numbers`: cells to epoch seconds, and to numbers
- `cells`: all of that as one query, whose result `loading` checks and sorts
- `catalog`, `texts`, `sentinels`: the result's series names, states, and codes for "no value"
- `reader`: the result as frames
"""
