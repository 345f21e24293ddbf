"""The series that remote write has named, as columns, so that a sample costs no Python object."""

from itertools import repeat

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Mask, grown
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.labels import label_code_of
from collective_services.sensor.limits import NAME_CHARS_MAX
from collective_services.sensor.naming.prometheus import UNWANTED, SeriesIdentity
from collective_services.sensor.refusals import Refusal

#: In place of a number.
UNKNOWN, EXCLUDED = -1, -2

# A series has two of these in turn: for its reading, and for its SAMPLE row. Either may be empty.
_ROW = np.dtype(
    [("key", "u8"), ("room_key", "u8"), ("label_code", "u8"), ("bytes", "i4"), ("kind", "u1")],
    align=True,
)


class KnownSeries:
    """By a hash of their labels. Those whose rows do not depend on the value have a number."""

    def __init__(self) -> None:
        self.size = 0  # what is forgotten still counts, since it keeps its rows
        self._keys_by_metric: dict[str, list[int]] = {}
        self._numbers: dict[int, int] = {}
        self._added: list[SeriesIdentity] = []  # numbered, and not yet in the columns
        self._others: dict[int, SeriesIdentity | Refusal] = {}
        self._rows, self._names = np.zeros(0, _ROW), list[bytes]()
        self._label_texts: dict[int, str] = {}

    def forget(self, metric: str) -> None:
        for key in self._keys_by_metric.pop(metric[:NAME_CHARS_MAX], ()):
            self._numbers.pop(key, None)
            self._others.pop(key, None)

    def get(self, key: int) -> SeriesIdentity | Refusal | None:
        if (number := self._numbers.get(key)) is None:
            return self._others.get(key)
        if number == EXCLUDED:
            return UNWANTED
        if (later := number - len(self._names) // 2) >= 0:
            return self._added[later]
        name, sample = (each.decode() for each in self._names[2 * number : 2 * number + 2])
        row = self._rows[2 * number]
        label_text = self._label_texts[int(row["label_code"])]
        return SeriesIdentity(name, int(row["kind"]), sample, label_text)

    def add(self, key: int, metric: str, found: SeriesIdentity | Refusal) -> None:
        self.size += 1
        self._keys_by_metric.setdefault(metric[:NAME_CHARS_MAX], []).append(key)
        if isinstance(found, Refusal) or found.is_up:
            self._others[key] = found
        elif found is UNWANTED:
            self._numbers[key] = EXCLUDED
        else:
            self._numbers[key] = len(self._names) // 2 + len(self._added)
            self._added.append(found)

    def numbers(self, keys: list[int]) -> Ints:
        return np.fromiter(map(self._numbers.get, keys, repeat(UNKNOWN)), np.int64, len(keys))

    def frame(self, numbers: Ints, ts: Floats, value: Floats, is_stale: Mask) -> Frame:
        """The readings of these samples, and then their SAMPLE rows.

        Names may repeat in it, until `Frame.concat` joins it to another.
        """
        self._tabulate()
        places = np.concatenate([2 * numbers, 2 * numbers + 1])
        filled = self._rows["bytes"].take(places).nonzero()[0]
        places, samples = places[filled], filled % len(numbers)
        rows, offsets = self._rows.take(places), np.zeros(len(places) + 1, np.int64)
        rows["bytes"].cumsum(out=offsets[1:])
        text = np.frombuffer(bytearray().join(map(self._names.__getitem__, places.tolist())), "u1")
        names = Names(text, offsets, rows["key"].copy(), rows["room_key"].copy())
        stale_kind = np.where(places % 2, RowKind.STALE_SAMPLE, RowKind.STALE)
        row_kind = np.where(is_stale[samples], stale_kind, rows["kind"])
        frame = Frame.of(
            names, np.arange(len(places)), ts[samples], value[samples], row_kind=row_kind
        )
        if codes := set(rows["label_code"].tolist()) - {0}:
            frame.label_code = rows["label_code"].copy()
            frame.label_texts = {code: self._label_texts[code] for code in codes}
        return frame

    def _tabulate(self) -> None:
        """Gives the series that were added since the last call their rows."""
        start, added, self._added = len(self._names), self._added, []
        if not added:
            return
        texts = [text for each in added for text in (each.name, each.sample)]
        self._names += [text.encode() for text in texts]
        self._rows = grown(self._rows, len(self._names))
        names, rows = Names.of(texts), self._rows[start : len(self._names)]
        rows["key"], rows["room_key"] = names.keys, names.room_keys
        rows["bytes"] = np.diff(names.offsets)
        rows["kind"][::2], rows["kind"][1::2] = [each.row_kind for each in added], RowKind.SAMPLE
        codes = [label_code_of(each.label_text) for each in added]
        rows["label_code"][::2] = codes
        self._label_texts.update(zip(codes, (each.label_text for each in added), strict=True))
