"""The JSON that ends an encoded frame: its literals, optional columns and traces.

It is a list of those three. In format 1 the second maps series' names to units. The optional
columns are under the empty key, which names no series, so a reader of format 1 passes over them.
"""

from base64 import b64decode, b64encode

import cramjam
import numpy as np
import orjson

from collective_ai.runtime.frames.frame import OPTIONAL_COLUMNS, Frame


def encode_extras(frame: Frame) -> bytes:
    columns = {
        name: b64encode(cramjam.snappy.compress_raw(column.tobytes())).decode()
        for name in OPTIONAL_COLUMNS
        if (column := getattr(frame, name)) is not None and column.any()
    }
    if not (frame.literals or columns or frame.traces):
        return b""
    labels = list(frame.label_texts.items())
    optional = {"": [columns, list(frame.units.items()), labels]} if columns else {}
    return orjson.dumps([list(frame.literals.items()), optional, list(frame.traces.items())])


def decode_extras(extras: bytes, frame: Frame) -> None:
    literals, optional, traces = orjson.loads(extras)
    frame.literals, frame.traces = dict(literals), dict(traces)
    if "" not in optional:
        frame.set_series_units(optional)
        return
    columns, units, labels = optional[""]
    frame.units, frame.label_texts = dict(units), dict(labels)
    for name, text in columns.items():
        column = np.empty(len(frame), OPTIONAL_COLUMNS[name])
        try:
            size = cramjam.snappy.decompress_raw_into(b64decode(text), column.view(np.uint8).data)
        except cramjam.DecompressionError as error:
            raise ValueError(f"a frame's {name} column does not decompress") from error
        if size != column.nbytes:
            raise ValueError(f"a frame's {name} column is shorter than its rows")
        setattr(frame, name, column)
