"""What peers send each other, and how it is signed and delivered.

Field names and `kind` values are the wire format, which all releases share.
"""
