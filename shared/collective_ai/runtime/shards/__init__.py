"""Runs a service's shards: leases, the consume loop and checkpoints. Start at `replica`."""
