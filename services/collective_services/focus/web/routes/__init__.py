"""The API's routes. Each module here and below is found by itself.

A module's `router` is served under `/api/v1`, and its `site` at the root. Write handlers as
`async def`: they read the core between its steps, which a thread would not.
"""
