"""From the history of a series to a model that would have forecast it better."""
