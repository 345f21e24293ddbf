"""Prometheus remote write. `sensor.naming.prometheus` names and types its series."""
