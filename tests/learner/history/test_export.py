"""What the learner gives to an export, after the real predictor."""

import math

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.focus.export.tables import forecasts_batch
from collective_services.learner import export, queries
from collective_services.learner.history import archive, catalog, published
from collective_services.learner.offline import OfflineLearner
from collective_services.predictor.core import Predictor

START = 1.7e9
ALL = {"room": "", "since": 0.0, "until": 2e9}


class Site:
    def __init__(self, **settings):
        settings = Settings.model_validate(settings)
        self.predictor, self.learner = Predictor(settings), OfflineLearner(settings)
        self.learner.core.keeps_published = True
        self.pages = []

    def send(self, frame):
        self.learner.step(self.predictor.step(frame))

    def send_rows(self, rows):
        builder = FrameBuilder()
        for event_type, seconds, value in rows:
            kind = RowKind.NUMBER if type(value) is float else RowKind.STATE
            builder.add(series_name("pump", event_type), START + seconds, value, kind)
        self.send(builder.build())

    def export(self, **selection):
        rows, request = [], ALL | selection | {"forecasts": False, "cursor": None}
        while not self.pages or request["cursor"] or not rows:
            page, found = self.learner.run(export.page(self.learner.core, request))
            self.pages.append((page, len(found)))
            for series, ts, value, _, is_state in found.tolist():
                value = page["states"].get(str(int(value))) if is_state else value
                rows.append((page["series"][series][1], ts - START, value))
            if not (cursor := page["next"]):
                break
            request["cursor"] = cursor
        return rows

    def lacks(self, **selection):
        return export.coverage(self.learner.core, ALL | selection)["lacks_until"]


@pytest.fixture
def small_chunks(monkeypatch):
    for module in (archive, catalog):
        monkeypatch.setattr(module, "CHUNK_POINTS_MAX", 64)
        monkeypatch.setattr(module, "BLOCK_POINTS_MAX", 1024)
    monkeypatch.setattr(archive, "HEAD_POINTS_MAX", 1024)


def fleet(series, steps):
    names = [series_name(f"hall/{n % 3}", f"s{n}") for n in range(series)]
    values = np.random.default_rng(0).normal(50, 5, series * steps)
    which, ts = np.tile(np.arange(series), steps), START + 10.0 * np.arange(steps).repeat(series)
    rows = [(f"s{n}", t - START, v) for n, t, v in zip(which, ts, values, strict=True)]
    return Frame.of(names, which, ts, values), rows


def test_every_kind_of_reading_comes_back_as_it_was_published():
    rules = {"pump": {"off_when": [{"field": "state", "equals": "off"}], "invalid_values": [-200]}}
    rules |= {"pump.meter": {"type": "counter"}, "pump.vane": {"type": "angle"}}
    site, rows = Site(rooms=rules), []
    for step in range(200):
        rows += [
            ("state", 10 * step, "off" if 80 <= step < 90 else "=on"),
            ("heat", 10 * step, {30: -200.0, 31: math.inf}.get(step, 20 + math.sin(step))),
            ("meter", 10 * step, float(step % 150 * 7)),
            ("vane", 10 * step, float((340 + step) % 360)),
        ]
    late = [("heat", 15, 1.25), ("meter", 15, 9.0), ("meter", 25, 16.0), ("state", 15, "late")]
    site.send_rows([*rows, *late, *rows[400:440], rows[-1]])
    site.learner.restart()
    assert sorted(site.export(), key=str) == sorted(
        [(name, float(seconds), value) for name, seconds, value in rows + late], key=str
    )


@pytest.mark.parametrize(("series", "steps"), [(150, 150), (2, 9000)])
def test_pages_are_bounded_and_hold_each_reading_of_the_period_once(small_chunks, series, steps):
    site, (frame, rows) = Site(), fleet(series, steps)
    site.send(frame)
    found = site.export(since=START + 100, until=START + 10 * steps - 50)
    assert sorted(found) == sorted(row for row in rows if 100 <= row[1] <= 10 * steps - 50)
    assert max(count for _, count in site.pages) <= 6 * 1024 < len(found) / 2
    assert all(page["is_whole"] for page, _ in site.pages)
    assert {int(name[1:]) % 3 for name, _, _ in site.export(room="hall/1")} == {1}


def test_a_period_is_whole_exactly_if_nothing_is_said_to_be_lacking(small_chunks):
    site, (frame, rows) = Site(), fleet(2, 6000)
    site.learner.core.history.bytes_max = 12_000
    site.send(frame)
    lacks = site.lacks()
    assert lacks.keys() & {"thinned", "dropped"}
    assert len(site.export()) < len(rows)
    since = max(lacks.values()) + 1
    assert not site.lacks(since=since)
    assert sorted(site.export(since=since)) == sorted(r for r in rows if START + r[1] >= since)


def test_history_that_was_purged_is_told():
    site = Site()
    site.send(fleet(2, 50)[0])
    site.learner.restart()
    assert not site.lacks()
    site.learner._store.chunks.clear()
    site.learner.restart()
    assert site.lacks() == {"absent": START + 490}


def test_a_damaged_chunk_is_told():
    site = Site()
    site.send(fleet(2, 50)[0])
    site.learner.restart()
    chunks = site.learner._store.chunks
    chunks |= {name: chunk[:-9] for name, chunk in chunks.items()}
    site.export()
    assert not site.pages[0][0]["is_whole"]


def test_states_that_no_longer_fit_are_told(monkeypatch):
    monkeypatch.setattr(published, "STATES_MAX", 4)
    site, rows = Site(), [("batch", 10.0 * n, f"B{n // 3}") for n in range(30)]
    site.send_rows(rows)
    assert site.lacks() == {"states": START + 180}
    assert site.export(since=START + 181) == rows[19:]


def chart(site, event_type, **more):
    request = {"name": series_name("pump", event_type), "points": 1000, **more}
    return site.learner.run(queries.history(site.learner.core, request))


def test_a_guessed_counters_first_forecasts_are_totals_and_are_not_called_rates():
    site, totals = Site(), 1e6 + np.random.default_rng(0).integers(0, 90, 600).cumsum()
    site.send_rows([("meter", 10 * step, float(total)) for step, total in enumerate(totals)])
    request = ALL | {"forecasts": True, "cursor": None}
    batch = forecasts_batch(*site.learner.run(export.page(site.learner.core, request)))
    units = [batch["unit"].texts[code] for code in batch["unit"].codes]
    assert set(zip(units, batch["actual"] < 10, strict=True)) == {(None, False), ("1/s", True)}
    assert max(chart(site, "meter")["actual"]) < 10


def test_a_chart_can_show_the_breach_of_a_machine_that_is_off():
    site, rows = Site(rooms={"pump": {"off_when": {"field": "state", "equals": "off"}}}), []
    for step, (state, heat) in enumerate([("on", 60.0), ("on", 61.0), ("off", 95.0)]):
        rows += [("state", 10 * step, state), ("heat", 10 * step, heat)]
    site.send_rows(rows)
    assert chart(site, "heat")["actual"] == [60, 61]
    shown = chart(site, "heat", while_off=True)
    assert shown["actual"] == [60, 61, 95]
    assert math.isnan(shown["predicted"][-1])
