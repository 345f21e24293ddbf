"""The peer agent's I/O. It is imported only where peers are configured."""
