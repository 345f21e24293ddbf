"""The comparator: finds the gaps between what was predicted and what came, or failed to."""
