"""HTTP bodies in, frames out. A format's libraries are loaded when it is first used."""

import zlib
from functools import cached_property
from typing import TYPE_CHECKING

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_services.sensor.limits import INFLATED_BYTES_MAX
from collective_services.sensor.refusals import Refusal, check_inflated
from collective_services.sensor.rows import Decoded, RowCollector

if TYPE_CHECKING:
    from collective_services.sensor.formats.otlp.reader import OtlpReader
    from collective_services.sensor.formats.prometheus.remote_write import RemoteWriteReader

# Where their refusals appear under `rejects.`.
REMOTE_WRITE_SUBJECT, OTLP_SUBJECT = "api.v1.write", "v1.metrics"


class Ingest:
    """Each method raises `Refusal` if the body as a whole is unusable."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def remote_write(self, body: bytes, arrival: float) -> Decoded:
        rows = self._rows(REMOTE_WRITE_SUBJECT, arrival)
        return _joined(rows, self._remote_write.read(rows, body))

    def remote_write_2(self, body: bytes, arrival: float, reply_headers: dict[str, str]) -> Decoded:
        """Fills in the headers that tell the sender what was written."""
        rows = self._rows(REMOTE_WRITE_SUBJECT, arrival)
        known, (samples, histograms) = self._remote_write.read_version_2(rows, body)
        decoded = _joined(rows, known)
        samples = max(samples - sum(reject.count for reject in decoded.rejects), 0)
        for what, count in {"Samples": samples, "Histograms": histograms, "Exemplars": 0}.items():
            reply_headers[f"X-Prometheus-Remote-Write-{what}-Written"] = str(count)
        return decoded

    def otlp(self, body: bytes, arrival: float, is_json: bool, is_gzipped: bool) -> Decoded:
        from collective_services.sensor.formats.otlp.wire import (
            MalformedRequestError,
            parse_request,
        )

        rows = self._rows(OTLP_SUBJECT, arrival)
        try:
            self._otlp.read(rows, parse_request(_gunzipped(body) if is_gzipped else body, is_json))
        except MalformedRequestError as error:
            raise Refusal("malformed", str(error)) from None
        rows.end()
        return rows.decoded()

    def _rows(self, subject: str, arrival: float) -> RowCollector:
        rows = RowCollector(self._settings)
        rows.begin(subject, 0, b"", arrival)
        return rows

    @cached_property
    def _remote_write(self) -> "RemoteWriteReader":
        from collective_services.sensor.formats.prometheus.remote_write import RemoteWriteReader

        return RemoteWriteReader(self._settings.sensor.prometheus)

    @cached_property
    def _otlp(self) -> "OtlpReader":
        from collective_services.sensor.formats.otlp.reader import OtlpReader

        return OtlpReader(self._settings.sensor.otlp)


def _joined(rows: RowCollector, known: list[Frame]) -> Decoded:
    rows.end()
    others = rows.decoded()
    return others._replace(frame=Frame.concat([others.frame, *known]))


def _gunzipped(body: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    try:
        inflated = inflater.decompress(body, INFLATED_BYTES_MAX + 1)
    except zlib.error:
        raise Refusal("malformed", "the body is not gzip") from None
    check_inflated(len(inflated))
    if not inflater.eof or inflater.unused_data:
        raise Refusal("malformed", "the gzip body is cut short, or has bytes after its end")
    return inflated
