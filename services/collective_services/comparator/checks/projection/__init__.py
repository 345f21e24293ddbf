"""Series that are heading for a hard limit, or free space for zero. The gap kind is `projected`.

`check` picks the series and reports. `time_left` is the kernel that follows their trends, and
`rush` sees space that goes in minutes.
"""
