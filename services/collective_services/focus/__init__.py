"""Focus: groups gaps into incidents, ranks them, and tells people. Start reading at `core`."""
