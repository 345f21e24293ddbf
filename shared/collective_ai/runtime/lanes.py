"""Which sensor lane owns a message of the input stream."""

import zlib

from collective_ai.runtime.settings import Settings


class Lanes:
    def __init__(self, settings: Settings) -> None:
        subjects, self.count = settings.subjects, settings.sensor.lanes
        #: Where HTTP input is stored, by lane.
        self.packed = [f"{subjects.packed}.{lane}" for lane in range(self.count)]
        self._of_packed = {subject: lane for lane, subject in enumerate(self.packed)}
        self._tokens_before_room = subjects.prefix.count(".") + 1

    def of_segment(self, first_token: str) -> int:
        """Stored positions depend on this."""
        return zlib.crc32(first_token.encode()) % self.count

    def of_subjects(self, subjects: list[str]) -> list[int]:
        """Commands, relayed messages and published files all have `input` as their segment."""
        at, of_packed = self._tokens_before_room, self._of_packed
        firsts = [subject.split(".", at + 1)[at] for subject in subjects]
        lanes = {first: self.of_segment(first) for first in set(firsts)}
        return list(map(of_packed.get, subjects, map(lanes.__getitem__, firsts)))
