"""Every reading with its forecast and band, as immutable compressed chunks.

Readings come in time order and are wanted by series, so history is a slow transposition. They
gather in a head in memory, which is written out as chunks that each cover many series for a short
time. A block is the series whose keys share their first `depth` hexadecimal digits. When one has
sixteen chunks' worth, they are rewritten one level deeper: sixteen times narrower and longer. So
reading a series touches a few chunks a level, and the levels grow with the logarithm of the whole.

A chunk's name says all that there is to know about it, so the store's listing is the only index.
New chunks are stored before those they replace are deleted, and reading drops repeats: a crash at
any point, or writing the same readings again, does no harm.
"""
