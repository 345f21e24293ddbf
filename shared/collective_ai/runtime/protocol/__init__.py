"""What services say to one another: subjects, commands and events."""
