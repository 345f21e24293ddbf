"""The role of each column.

`layout` goes by the header and the first rows. If the loaded rows then look like several series in
one, `keys` finds the columns that tell them apart, from the measurements of `survey`.
"""
