"""CPU time of one `predict` and one `observe`, on a new room and after a million of each."""

import random
import time

from collective_ai import RoomAddress, SimulationRoom

PAIRS = 100_000


def microseconds_per_pair(room: SimulationRoom, values: list[float]) -> float:
    started = time.process_time()
    for value in values:
        room.predict("temperature", 42.0, 0.9)
        room.observe("temperature", value)
    return (time.process_time() - started) / len(values) * 1e6


def main() -> None:
    for label, low, high in [("no gap", 41.0, 43.0), ("always a gap", 50.0, 90.0)]:
        room = SimulationRoom(RoomAddress("plant", ["pump"]))
        values = [random.uniform(low, high) for _ in range(PAIRS)]
        first, *_, last = (microseconds_per_pair(room, values) for _ in range(11))
        print(f"{label}: {first:.1f} us at first, {last:.1f} us after a million")


if __name__ == "__main__":
    main()
