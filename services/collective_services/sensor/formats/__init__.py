"""A reader for each wire format. Each adds what it reads to a `RowCollector`.

- `native`: Collective's own JSON and internal messages; `scanner` reads its readings in bulk
- `line`, `telegraf`, `senml`, `sparkplug`, `gateways`: chosen by a source's `format`
- `prometheus`, `otlp`: formats over HTTP
- `batches`, `times`, `values`, `quality`, `protobuf`: parsing that the readers share

To add a format on NATS:

1. Write its reader here; `senml` is a short example. For each reading it calls `rows.add`, with a
   name from `naming.rooms.checked_name`. It raises `Refusal` for bad input.
2. Add its name to `Format` in `collective_ai.runtime.settings.sources`.
3. Add its case to `Source.read` in `sensor.sources`.
4. Add it to `PARSERS` in tests/harness/sensor/parsers.py, which the property tests run.

A format over HTTP needs, in place of 2 and 3, a method of `sensor.ingest.Ingest` and a route in
`sensor.io.http`, a naming section in `SensorSettings`, and its path in the chart's ingress.yaml.
"""
