"""Coalitions in the comparator: who is in which (`roster`), and whether they agree (`rounds`)."""
