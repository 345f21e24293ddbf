"""`collective replay`: its outputs, its figures and its report."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from typer.testing import CliRunner

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.times import iso
from collective_services.tools.cli import app
from collective_services.tools.replay.accuracy import ForecastScorer
from collective_services.tools.replay.labels import Hits, Labels
from tests.harness.timeline import START

TIMES = START + 300 * np.arange(2000)
FAULT = slice(1500, 1540)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_pump(name="pump.csv", header="heat (°C)"):
    values = np.random.default_rng(0).normal(60, 0.5, len(TIMES))
    values[FAULT] += 35
    with open(name, "w", encoding="utf-8") as file:
        file.write(f"time,{header}\n")
        file.writelines(f"{iso(ts)},{value}\n" for ts, value in zip(TIMES, values, strict=True))


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", *arguments], catch_exceptions=False)


def lines(name):
    with open(name, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def test_the_figures_say_what_each_series_was_taken_for():
    write_pump()
    (recording,) = json.loads(replay("pump.csv", "--json").stdout)["recordings"]
    assert recording["natures"] == [
        {"room": "replay/pump", "event_type": "heat", "nature": "gauge", "cadence_seconds": 300}
    ]
    assert "1 gauge" in replay("pump.csv").stdout


@pytest.mark.parametrize("header", ["温度\uff08°C\uff09", "温度 \uff3b°C\uff3d", "温度【°C】"])
def test_full_width_brackets_hold_a_unit(header):
    write_pump(header=header)
    replay("pump.csv", "--incidents", "incidents")
    [headline] = [each["headline"] for each in lines("incidents") if each["paged"]]
    assert headline.startswith("温度 read ") and " °C, where" in headline


def test_each_file_is_a_room_with_fresh_state():
    write_pump("a.csv")
    write_pump("b.csv")
    result = replay("a.csv", "b.csv", "--gaps", "gaps", "--incidents", "incidents")
    assert "4,000 in 2 series" in result.stdout
    a, b = ([g for g in lines("gaps") if g["room"] == f"replay/{stem}"] for stem in "ab")
    assert [(gap["ts"], gap["delta"]) for gap in a] == [(gap["ts"], gap["delta"]) for gap in b]
    fault = next(gap for gap in a if gap["ts"] == iso(TIMES[FAULT][0]))
    [incident] = [each for each in lines("incidents") if fault["gap_id"] in each["gap_ids"]]
    assert incident["paged"]


def test_verdicts_judge_each_page_by_the_labels(tmp_path):
    write_pump("real.csv")
    write_pump("noise.csv")
    labels = {"real": {"periods": [[TIMES[FAULT][0], TIMES[FAULT][-1]]]}, "noise": {"periods": []}}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    options = ["--labels", "labels.json", "--verdicts", "--incidents", "incidents"]
    assert "1 noise, 1 real" in replay("real.csv", "noise.csv", *options).stdout
    judged = {each["room"]: each["verdict"] for each in lines("incidents") if each["paged"]}
    assert judged == {"replay/real": "real", "replay/noise": "noise"}
    assert "--labels" in replay("real.csv", "--verdicts").stderr


def test_labels_give_precision_and_recall(tmp_path):
    write_pump()
    periods = [[iso(TIMES[FAULT][0]), iso(TIMES[FAULT][-1])], [TIMES[1000], TIMES[1001]]]
    (tmp_path / "labels.json").write_text(json.dumps({"pump": {"periods": periods}}))
    figures = json.loads(replay("pump.csv", "--labels", "labels.json", "--json").stdout)
    pages = figures["labelled"]["pages"]
    assert (pages["precision"], pages["recall"]) == (1, 0.5)
    assert figures["pages_per_day"] == pytest.approx(86_400 / (TIMES[-1] - TIMES[0]))


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("time (Europe/Berlin)", []),
        ("time (UTC-5)", []),
        ("time", ["--config", "zoned.toml"]),
        ("time (UTC)", ["--config", "zoned.toml"]),
        ("time (UTC-5)", ["--timezone", "Asia/Tokyo"]),
    ],
)
def test_labels_are_in_the_zone_of_their_file(tmp_path, header, options):
    write_pump()
    file = tmp_path / "pump.csv"
    file.write_text(file.read_text("utf-8").replace("Z,", ",").replace("time", header), "utf-8")
    (tmp_path / "zoned.toml").write_text('[rooms.replay]\ntimezone = "Asia/Kolkata"')
    period = [iso(ts).removesuffix("Z") for ts in TIMES[FAULT][:2]]
    (tmp_path / "labels.json").write_text(json.dumps({"pump": {"periods": [period]}}))
    figures = json.loads(replay("pump.csv", "--labels", "labels.json", "--json", *options).stdout)
    assert figures["labelled"]["gaps"]["recall"] == 1


def test_less_than_a_day_is_not_set_against_yesterday(tmp_path):
    write_pump()
    assert "× yesterday's" in replay("pump.csv").stdout
    file = tmp_path / "pump.csv"
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:200]))
    assert "× that of the last value\n" in replay("pump.csv").stdout


def test_alerts_count_once_a_time_and_not_before_the_labels_begin():
    labels = Labels([(1, 2), (10, 20), (30, 40)], since=5)
    assert labels.hits([1, 10, 10, 20, 25]) == Hits(alerts=3, true_alerts=2, periods=2, caught=1)


def test_errors_are_set_against_the_naive_forecasts():
    """An hourly ramp: the last value is off by 1, yesterday's by 24, and these forecasts by 3."""
    hours = np.arange(100.0)
    frame = Frame.of(["a\x1fx"], 0, START + 3600 * hours, hours)
    frame.forecasts = forecasts = np.zeros(100, FORECAST)
    forecasts["status"], forecasts["observed"] = RowStatus.JUDGED, hours
    forecasts["predicted"], forecasts["upper"] = hours + 3, 60
    scorer = ForecastScorer()
    scorer.add(frame, scorer.table.rows_for(frame), is_labelled=hours > 80)
    assert scorer.accuracy().figures() == pytest.approx(
        {
            "band_coverage": 60 / 80,
            "error_vs_last_value": 3,
            "error_vs_yesterday": 3 / 24,
            "error_vs_best_naive": 3,
        }
    )


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    write_pump("<i>pump.csv", "<script>alert(1)</script> [<b>]")
    assert replay("<i>pump.csv", "--report", "report.html").exit_code == 0
    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.update(dict(pairs)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert {"svg", "circle"} <= tags
    assert not tags & {"script", "i", "b", "link"}
    assert "src" not in attributes
    assert "<script>alert(1)</script> " in texts


def test_a_bad_file_is_named_and_the_others_are_still_replayed(tmp_path):
    write_pump()
    (tmp_path / "bad.csv").write_text("time,v\n01/02/2026,1\n")
    result = replay("bad.csv", "pump.csv")
    assert result.exit_code == 1
    assert "error: bad.csv: the date '01/02/2026' can be read in two ways" in result.stderr
    assert "2,000 in 1 series" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gaps", "pump.csv"], "would destroy"),
        (["--gaps", "nowhere/gaps"], "cannot write"),
        (["--timezone", "Berlin"], "Europe/Berlin"),
        (["--labels", "pump.csv"], "cannot read the labels"),
        (["--value-column", "cold"], "the columns are 'time', 'heat (°C)'"),
        (["--query", "up"], "go together"),
    ],
)
def test_a_bad_option_says_why_and_harms_nothing(tmp_path, arguments, message):
    write_pump()
    result = replay("pump.csv", *arguments)
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert (tmp_path / "pump.csv").stat().st_size
