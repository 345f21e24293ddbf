"""The role of each column.

`layout` goes by the header and the first rows. If the loaded rows then look like several series in
one, `keys` picks the columns that tell them apart from `candidates`, by what `survey` measures.
"""
