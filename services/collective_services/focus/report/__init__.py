"""The report of a period: one page of HTML, with no script and nothing to fetch.

`findings` sorts the period's incidents into sections, and `dropouts` adds to them from the
readings. `plot` draws a series, `outlook` says where it is heading, and `page` fills the template.
`io.builder` reads what they need, and `io.scheduler` sends the page to receivers.
"""
