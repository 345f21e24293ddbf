"""The hash-chained history of which series were grouped with which."""
