"""Dots in MQTT topics, such as `plant/10.0.0.7/temperature`.

A dot separates a subject's tokens, so nats-server's MQTT listener writes a topic's dot as `//`.
Our own spelling of a dot inside a token is `%2E`.
"""

from dataclasses import replace

from collective_ai.runtime.protocol.messages import Messages

MQTT_HEADER = "Nmqtt-Pub"  # the listener adds it to every message


def respell_dots(subject: str) -> str:
    return subject.replace("//", "%2E")


def with_mqtt_dots(messages: Messages) -> Messages:
    """Only MQTT messages change: from a NATS client, `//` means two slashes."""
    from_mqtt = [index for index, headers in messages.headers.items() if MQTT_HEADER in headers]
    if not from_mqtt:
        return messages
    subjects = messages.subjects.copy()
    for index in from_mqtt:
        subjects[index] = respell_dots(subjects[index])
    return replace(messages, subjects=subjects)
