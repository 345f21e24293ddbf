"""The report of a period: one page of HTML, with no script and nothing to fetch.

`findings` sorts the period's incidents into sections, `plot` draws a series, and `page` fills the
template. `io.builder` reads what they need, and `io.scheduler` sends the page to receivers.
"""
