"""What peers say to one another, and how it is signed and delivered."""
