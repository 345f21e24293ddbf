"""Users' files as recordings. DuckDB parses, converts and sorts, and spills to disk if it must.

- `tables`: a CSV, JSON Lines or Parquet file as columns of cells
- `layout`: which columns hold times, names and values
- `times`, `numbers`: cells to epoch seconds, and to numbers
- `loading`: all of that as one query, whose result is checked and sorted
- `catalog`, `texts`: the result's labels as series names, and its texts as states
- `reader`: the result as frames
"""
