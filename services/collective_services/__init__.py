"""The five services, the replay that wires their cores together, and the command line."""
