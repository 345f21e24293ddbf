"""Labels survive a room's name, a frame's bytes and a table's checkpoint."""

import random

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, FrameBuilder
from collective_ai.runtime.labels import LABEL_TEXT_BYTES_MAX, label_text_of, labels_of
from collective_ai.runtime.protocol.frame_codec import pack, unpack
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import NamingSettings
from collective_ai.runtime.state.label_texts import LABELS
from collective_ai.runtime.state.table import SeriesTable
from collective_services.sensor.naming.labels import RoomNamer

NAMER = RoomNamer(NamingSettings())
PIECES = ["a", "b", "/", "=", ",", "%", "%2F", "%41", ".", "é", " ", "\n", "x" * 70]


def test_any_labels_come_back_from_their_room_and_text():
    draw = random.Random(1)
    for _ in range(2000):
        names = draw.sample(["job", "instance", "namespace", "pod", "path", "zone"], 4)
        labels = {name: "".join(draw.choices(PIECES, k=draw.randint(1, 4))) for name in names}
        room = NAMER.room(labels, "{job}/{instance}")
        assert labels_of(room, label_text_of(room, labels)) == labels


def test_a_sources_series_share_one_text():
    fleet = [{"job": "node", "instance": f"db{n}:9100", "cpu": str(n)} for n in range(3)]
    texts = {label_text_of(NAMER.room(each, "{job}/{instance}"), each) for each in fleet}
    assert texts == {'{"instance":1,"job":0}'}


def test_the_longest_labels_are_left_out_at_the_limit():
    labels = {"job": "a", "instance": "b", "query": "q" * 200, "sql": "s" * 5000, "team": "db"}
    room = NAMER.room(labels, "{job}/{instance}")
    text = label_text_of(room, labels)
    assert len(text) <= LABEL_TEXT_BYTES_MAX
    assert labels_of(room, text) == {"job": "a", "instance": "b", "query": "q" * 200, "team": "db"}


@pytest.mark.parametrize("text", ["[", "[1]", '{"a":7}', '{"a":-1}', '{"a":null}'])
def test_a_damaged_text_adds_no_label(text):
    assert labels_of("x/k=v", text) == {"k": "v"}


def test_a_table_keeps_only_the_texts_of_its_series():
    rows = FrameBuilder()
    for name, text in (("a\x1fv", '{"job":0}'), ("b\x1fv", ""), ("c\x1fv", '{"team":"db"}')):
        rows.add(name, 1.0, 1.0, label_text=text)
    [message] = pack(Frame.concat([Frame.of(["d\x1fv"], 0, 1.0, 1.0), rows.build()]))
    table = SeriesTable({"labels": LABELS})
    table.rows_for(unpack(message))
    table.drop(np.array([False, True, False, False]))

    restored = SeriesTable({"labels": LABELS}, state=table.save())

    texts = {name[0]: restored.label_text(row) for row, name in enumerate(restored.names)}
    assert texts == {"b": "", "c": '{"team":"db"}', "d": ""}
    assert len(table.labels.by_code) == 1


def test_selectors_win_over_patterns_and_more_matchers_over_fewer():
    settings = Settings(
        rooms={
            'load{job="api", zone=~"eu.*"}': {"priority": "high"},
            '{job="api"}': {"priority": "low", "sensitivity": 2},
            "api.*.load": {"priority": "never", "upper_limit": 5},
        }
    )
    found = settings.rooms_for("api/zone=eu1", "load", '{"job":0}')
    assert (found.priority, found.sensitivity, found.upper_limit) == ("high", 2, 5)
    assert settings.rooms_for("api/zone=us1", "load", '{"job":0}').priority == "low"
    assert settings.rooms_for("api/zone=eu1", "load").priority == "never"


@pytest.mark.parametrize(
    ("key", "rule", "complaint"),
    [
        ('{job=~"("}', {}, "bad regular expression"),
        ('{job="a" zone}', {}, "bad matcher"),
        ('{job="a"}', {"timezone": "Europe/Berlin"}, "cannot set timezone"),
    ],
)
def test_an_unusable_selector_is_refused(key, rule, complaint):
    with pytest.raises(ValueError, match=complaint):
        Settings(rooms={key: rule})
