"""How the example's models do as outside forecasters, one reading ahead, on recorded series.

    python -m benchmarks.quality.outside_forecasters statsforecast|chronos FILE...

A file is CSV, with ISO times and then values. The built-in model learns from its first 3,000 rows,
or all but the last 300. The outside model competes for the next 300.
"""

import argparse
import csv
from datetime import datetime
from pathlib import Path

import numpy as np

from collective_ai.core.statement import statement_of
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.predictor.core import Predictor
from examples.forecaster.forecaster import MODELS, READINGS_MAX

NAME, LEARNED_MAX, COMPETED = series_name("room", "value"), 3000, 300


def read(path):
    rows = list(csv.reader(path.read_text().splitlines()))[1 : 1 + LEARNED_MAX + COMPETED]
    by_time = {datetime.fromisoformat(row[0]).timestamp(): float(row[1]) for row in rows if row[1]}
    return np.array(list(by_time)), np.array(list(by_time.values()))


def compete(forecast, times, values):
    """The mean errors of the model and of what was served, over the built-in's; its share."""
    predictor = Predictor(Settings(rooms={"room": {"forecasts": True, "type": "gauge"}}))
    predictor.step(Frame.of([NAME], 0, times[:-COMPETED], values[:-COMPETED]))
    rows = []
    for at in range(len(times) - COMPETED, len(times)):
        ((value, *_),) = forecast(values[max(0, at - READINGS_MAX) : at], 1)
        point = {"predicted_value": float(value), "confidence": 0.8, "due": float(times[at])}
        builder = FrameBuilder()
        builder.add(NAME, times[at - 1], statement_of(point), RowKind.PREDICTION)
        builder.add(NAME, times[at], values[at])
        stepped = predictor.step(builder.build())
        for served in predictor.forecasts_to_publish(stepped):
            predicted = stepped.forecasts["predicted"][-1], value, served["predicted"]
            rows.append([*np.abs(np.array(predicted) - values[at]), bool(served["forecaster"])])
    built_in, own, served, share = np.mean(rows, axis=0)
    return own / built_in, served / built_in, share


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    forecast, results = MODELS[options.model](1), []
    print("alone  served  share")
    for path in options.files:
        results.append(compete(forecast, *read(path)))
        print("{:5.2f}  {:6.2f}  {:5.0%} ".format(*results[-1]), path.name, flush=True)
    print("{:5.2f}  {:6.2f}  {:5.0%}  mean".format(*np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
