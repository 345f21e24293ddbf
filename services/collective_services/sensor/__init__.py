"""The sensor turns every input format into frames, and refuses what it cannot read.

Messages on NATS reach the input stream directly or, from a configured source, through `io.relay`.
`core` decodes a batch of them into one frame, and `service` appends each partition's rows to its
log (`routing`), with ticks that say how far the input has been read.

HTTP bodies (remote write, OTLP) go from `io.http` through `ingest`, and are appended to the input
stream as packed frames. From there they take the same path.

- `formats`: a reader for each wire format, and how to add one
- `naming`: subjects, tags and labels as series names
- `signals`: readings that take several samples, such as a workload's error ratio
- `rows`: what the readers write to
- `refusals`, `limits`: what is refused, and how the sender is told
"""
