"""One module for each wire format. Each adds what it reads to a `Rows`."""
