"""OpenTelemetry metrics (OTLP) over HTTP."""
