"""Each kind of file as a table. `opening` chooses among them."""
