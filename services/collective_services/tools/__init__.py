"""The command line, and the commands that wire services together."""
