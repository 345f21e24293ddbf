"""The runtime that the five services share. Everything that touches NATS is here."""
