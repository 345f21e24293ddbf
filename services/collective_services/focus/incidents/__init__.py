"""Groups gaps into incidents, and follows each incident until it closes."""
