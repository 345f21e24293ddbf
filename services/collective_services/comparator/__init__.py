"""The comparator: compares readings with their forecasts, and sends focus the gaps.

- `core` runs one partition: it passes each run of readings to every check, in order.
- `checks` holds one check for each way in which a series can be wrong. Start there to add one.
- `detector` is the numeric test behind the departure check.
- `report` turns what the checks find into events. `stats` and `room_counts` count readings.
- `service` connects the core to NATS.
"""
