"""A running system as an agent of the Agent2Agent protocol. Its skills are the tools of `mcp`."""
