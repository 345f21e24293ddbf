"""Keeps records in step between peers, over a link that loses and repeats messages."""
