"""A small table of series."""

import numpy as np

from collective_ai.runtime.state.table import SeriesTable

LEVEL = np.dtype([("level", "f8")])


def table_of(names, series_max=100, arrival=0.0):
    table = SeriesTable({"model": LEVEL}, {"extra": LEVEL}, series_max)
    for number, name in enumerate(names):
        row = table.row(name, arrival)
        table.columns["model"]["level"][row] = number
        if number % 2:
            slot = table.sparse["extra"].put(row)
            table.sparse["extra"].records["level"][slot] = -number
            table.notes[name] = {"number": number}
    return table
