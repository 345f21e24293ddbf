"""Reads a `PreviewJob` as a line of JSON and then a page of history. Writes the differences."""

import os
import sys

import orjson

from collective_ai.runtime.protocol.export import unpack_page
from collective_services.tools.preview.runs import compare_runs

os.nice(10)  # Live readings come first.
job = orjson.loads(sys.stdin.buffer.readline())
page, rows = unpack_page(sys.stdin.buffer.read(), forecasts=False)
sys.stdout.buffer.write(orjson.dumps(compare_runs(job, page, rows)))
