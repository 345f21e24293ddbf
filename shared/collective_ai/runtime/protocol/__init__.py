"""What services say to one another: subjects, commands, events and encoded frames."""
