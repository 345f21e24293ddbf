"""What services say to one another: commands, events and encoded frames."""
