"""Kernels that check subjects and rooms, and copy them into series' names."""

from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Bytes
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.scanner.tokens import DOT, NEWLINE, SPACE, TILDE, byte

SLASH, _PERCENT, _STAR, _GREATER = b"/%*>"


class Subject(NamedTuple):
    """Offsets of a subject's tokens after its root. A depth of 0 means that it is not plain."""

    start: int
    last: int
    end: int
    depth: int


@borrowing_kernel
def read_subject(subjects: Bytes, at: int, root: Bytes) -> Subject:
    start = last = at + len(root)
    for index in range(len(root)):
        if byte(subjects, at + index) != root[index]:
            start = last = at
            break
    plain, depth = start - at == len(root), 1
    at = start
    while byte(subjects, at) != NEWLINE:
        code = byte(subjects, at)
        if code == DOT:
            plain &= at > last
            last, depth = at + 1, depth + 1
        plain &= SPACE < code <= TILDE and code not in (SLASH, _PERCENT, _STAR, _GREATER)
        at += 1
    return Subject(start, last, at, depth * (plain & (at > last)))


@borrowing_kernel
def room_depth(text: Bytes, start: int, end: int) -> int:
    """The number of segments, or 0 if one is empty or begins with a dot."""
    depth, before = 0, SLASH
    for at in range(start, end):
        code = byte(text, at)
        if before == SLASH:
            if code in (SLASH, DOT):
                return 0
            depth += 1
        before = code
    return 0 if before == SLASH else depth


@borrowing_kernel
def is_last_token(subjects: Bytes, subject: Subject, text: Bytes, start: int, end: int) -> bool:
    same = end - start == subject.end - subject.last
    for index in range(end - start if same else 0):
        same &= byte(text, start + index) == byte(subjects, subject.last + index)
    return same


@borrowing_kernel
def copy(source: Bytes, start: int, end: int, names: Bytes, to: int, dot: int) -> int:
    """Writes `dot` for each dot, and gives the offset after the copy."""
    for index in range(end - start):
        code = byte(source, start + index)
        names[np.uint64(to + index)] = dot if code == DOT else code
    return to + end - start
