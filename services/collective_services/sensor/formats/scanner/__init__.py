"""Reads the native format from bytes to columns, with no Python object for each reading.

Senders repeat a few shapes of JSON. So `shapes` cuts the names and values out of each item, `plans`
asks `native.readings` once what the remaining shape means, and `readings` and `words` fill in the
answer. A message is *plain* if nothing in it may be refused. The scanner takes those whole, and
leaves each other one whole to `native.readings`. A property test checks that the two agree.

A JSON library would be less code, but its objects alone cost a quarter of the system's throughput.
"""
