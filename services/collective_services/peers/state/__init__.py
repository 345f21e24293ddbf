"""What the peer agent stores, as plain data. `agent` holds all the rest."""
