"""What operators see of peers and can tell them. Focus serves it, and calls the agent by rpc."""
