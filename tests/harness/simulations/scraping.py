"""Scrapes simulated services without a network, and runs the samples through the cores."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.settings import Settings
from collective_services.sensor.naming.prometheus import PrometheusSeries
from collective_services.tools.replay.derivation import with_derived_readings
from collective_services.tools.replay.loop import Loop
from tests.harness.simulations.services import Counts, disk_free_bytes, request_series

START = 1_772_409_600.0  # a Monday's midnight
FRAME_ROWS = 50_000


class Scraped(NamedTuple):
    """One series. NaN is where a scrape did not hold it."""

    labels: dict[str, str]
    times: np.ndarray
    values: np.ndarray


class Page(NamedTuple):
    time: float
    text: str  # the incident's room and headline when it paged
    closed: float | None
    severity: str = ""  # when it paged


def scrape(service, seconds, interval, rng):
    """Every series of a service's pods, and of one disk."""
    found = []
    for pod in service.pods:
        times = np.arange(rng.uniform(0, interval), seconds, interval).round(3)
        times = times[(pod.start <= times) & (times < pod.end + interval)]
        is_target, answers = times < pod.end, service.answers_scrape(pod, times)
        totals = Counts(
            *(each.cumsum(axis=0) for each in service.counts(pod, times, interval, rng))
        )
        target = {
            "job": service.name,
            "namespace": "shop",
            "pod": pod.name,
            "instance": pod.address,
        }
        queries = ("db_queries_total", {}, 3 * totals.codes[:, 0])
        for metric, labels, values in [*request_series(*totals), queries]:
            labels = {"__name__": metric, **target, **labels}
            found.append(Scraped(labels, times, np.where(answers, values, np.nan)))
        found.append(
            Scraped({"__name__": "up", **target}, times, np.where(is_target, answers, np.nan))
        )
    times = np.arange(0, seconds, interval)
    disk = {
        "__name__": "node_filesystem_avail_bytes",
        "job": "node",
        "instance": f"{service.name}:9100",
    }
    return [*found, Scraped(disk, times, disk_free_bytes(times, service.events, rng))]


def frames_of(scraped, settings):
    """The rows that remote write would give, stale markers included, in time order."""
    naming, parts = PrometheusSeries(settings.sensor.prometheus), []
    for labels, times, values in scraped:
        series, is_missing = naming.identify(labels), np.isnan(values)
        is_stale = is_missing & ~np.concatenate([[True], is_missing[:-1]])
        for chosen, value in ((values == 0, 0.0), (values > 0, 1.0), (is_stale, None)):
            for name, _, kind in series.rows(value):
                rows = START + times[chosen], np.nan_to_num(values[chosen])
                parts.append((name, kind, series.label_text_of(name), *rows))
    named, kinds, label_texts, times, values = zip(*parts, strict=True)
    (names, indexes), counts = Names.of(named).distinct(), list(map(len, times))
    columns = indexes.repeat(counts), np.concatenate(times), np.concatenate(values)
    frame = Frame.of(names, *columns, row_kind=np.repeat(kinds, counts))
    frame.set_labels(label_texts, np.arange(len(parts)).repeat(counts))
    frame = frame.select(frame.ts.argsort(kind="stable"))
    cuts = np.unique([*np.searchsorted(frame.ts, frame.ts[::FRAME_ROWS]), len(frame)])
    return [frame.select(slice(*cut)) for cut in pairwise(cuts)]


def pages_of(scraped, settings=None):
    settings = settings or Settings()
    return pages_in(with_derived_readings(frames_of(scraped, settings)), settings)


def pages_in(frames, settings):
    loop, pages = Loop(settings), {}
    for step in (step for frame in frames for step in loop.feed(frame)):
        for stream, _, payload, _ in step.publications:
            if stream == "INCIDENTS" and (message := orjson.loads(payload))["paged"]:
                incident = loop.focus.store.get(message["incident_id"])
                text = f"{message['room']}: {message['headline']}"
                page = Page(incident.paged - START, text, None, message["severity"])
                first = pages.get(incident.incident_id, page)
                closed = incident.closed and incident.closed - START
                pages[incident.incident_id] = first._replace(closed=closed)
    return sorted(pages.values(), key=lambda page: page.time)
