"""One check for each way in which a series can be wrong."""
