"""The label texts of a table's series. A series keeps the first that a reading brings."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records, Rows
from collective_ai.runtime.frames.frame import Frame

LABELS = np.dtype([("code", "u8")])


class LabelTexts:
    """The texts that the codes in a table's `labels` column stand for."""

    def __init__(self) -> None:
        self.by_code: dict[int, str] = {}
        #: Rows whose series had readings before it had labels. `SeriesRules` takes them.
        self.labelled_late: list[int] = []

    def record(self, column: Records, life: Records, rows: Rows, frame: Frame) -> None:
        """Call it before the frame's rows are counted in `life`."""
        if frame.label_code is None or not len(column):
            return
        is_new = (column["code"][rows] == 0) & (rows >= 0) & (frame.label_code != 0)
        if not is_new.any():
            return
        new_rows, firsts = np.unique(rows[is_new], return_index=True)
        column["code"][new_rows] = codes = frame.label_code[is_new][firsts]
        self.by_code |= {code: frame.label_texts[code] for code in set(codes.tolist())}
        self.labelled_late += new_rows[life["rows_seen"][new_rows] > 0].tolist()

    def keep_only(self, column: Records) -> None:
        self.by_code = self._used_in(column)

    def export(self, column: Records) -> bytes:
        return orjson.dumps(sorted(self._used_in(column).items()))

    def absorb(self, exported: bytes) -> None:
        self.by_code.update(orjson.loads(exported))

    def _used_in(self, column: Records) -> dict[int, str]:
        codes = np.unique(column["code"]).tolist() if self.by_code else ()
        return {code: self.by_code[code] for code in codes if code in self.by_code}


def cut_by_labels(run: Frame) -> Iterator[Frame]:
    """In parts whose rows all have labels, or all have none.

    Labels then take effect at the reading that brings them, however the rows were framed.
    """
    if run.label_code is None or run.label_code.all():
        yield run
        return
    cuts = np.diff(run.label_code != 0).nonzero()[0] + 1
    for start, end in pairwise([0, *cuts.tolist(), len(run)]):
        yield run.select(slice(start, end))
