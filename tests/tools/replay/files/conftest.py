import pytest

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.options import FileOptions


class Read:
    def __init__(self, recording):
        self.notes = " ".join(recording.notes)
        self.frame = frame = Frame.concat(list(recording.frames))
        self.rows = [
            (
                frame.name(row).replace("\x1f", "/"),
                frame.ts[row],
                frame.literal(row) if frame.row_kind[row] == RowKind.STATE else frame.value[row],
            )
            for row in range(len(frame))
        ]
        self.series = {}
        for name, ts, value in self.rows:
            self.series.setdefault(name.removeprefix("r/"), []).append((ts, value))
        self.times = frame.ts.tolist()
        self.values = [value for _, _, value in self.rows]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", rooms=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with FileReader(Settings(rooms=rooms or {}), FileOptions(**options)) as files:
            return Read(files.read(path, "r"))

    return read
