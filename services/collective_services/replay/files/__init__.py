"""Users' files as recordings. DuckDB parses, converts and sorts, and spills to disk if it must.

tables     a CSV, JSON Lines or Parquet file as columns of cells
layout     which columns hold times, names and values
times      cells to epoch seconds
numbers    cells to numbers
reader     all of that as one query, whose result is sorted
catalogue  the result's labels as series names, and its texts as states
"""
