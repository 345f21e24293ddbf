"""Read-only requests to a learner partition: charts, search, the room tree and versions."""
