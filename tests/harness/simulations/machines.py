"""Simulated machines whose series follow one another late or along a curve.

Each function returns the machine's true series, the driver first and the one to break last.
"""

import numpy as np

from tests.harness.simulations import plants
from tests.harness.simulations.plants import load, wandering


def late(series, delay, time_constant):
    """After a delay in readings, which need not be whole, and a first-order lag."""
    steps = np.arange(len(series))
    delayed, level, passed = np.interp(steps - delay, steps, series), series.mean(), []
    for value in delayed.tolist():
        level += (value - level) * -np.expm1(-1 / time_constant)
        passed.append(level)
    return np.array(passed)


def duty(rng, steps, low=0.3):
    """A share of full speed or power."""
    return low + (1 - low) * (0.5 + 0.5 * np.tanh(0.6 * load(rng, steps)))


def oven(rng, steps):
    power = duty(rng, steps)
    return [power, late(power, rng.uniform(2, 20), rng.uniform(5, 40))]


def heater(rng, steps):
    """Heat goes with the square of the current."""
    current = duty(rng, steps)
    return [current, late(current**2, rng.uniform(0, 10), rng.uniform(5, 30))]


def conveyor(rng, steps):
    """What is weighed at the end was fed a while ago."""
    feed = duty(rng, steps)
    return [feed, late(feed, rng.uniform(5, 28), 0.5)]


def kiln(rng, steps):
    """Two lags in a row, which a delay and one lag only approach, and a second meter of fuel."""
    fuel = duty(rng, steps)
    wall = late(fuel, rng.uniform(0, 8), rng.uniform(3, 10))
    return [fuel, fuel, late(wall, 0, rng.uniform(15, 50))]


def thermostat(rng, steps):
    """A burner that is on or off, in a room whose own temperature wanders."""
    burner = (wandering(rng, steps, rng.uniform(20, 60)) > 0).astype(float)
    warmth = late(burner, rng.uniform(1, 12), rng.uniform(10, 40))
    return [burner, warmth + 0.02 * wandering(rng, steps, 200)]


def fan(rng, steps):
    speed = duty(rng, steps)
    return [speed, speed**3]


def pump(rng, steps):
    """Flow, head and power by the affinity laws."""
    speed = duty(rng, steps)
    return [speed, *rng.permutation([speed, speed**2, speed**3])]


def throttled_pump(rng, steps):
    """At one speed, the head falls with the square of the flow."""
    flow = duty(rng, steps, low=0.05)
    return [flow, 1 - 0.6 * flow**2]


def valve(rng, steps):
    """Equal-percentage trim: flow is exponential in travel."""
    travel = duty(rng, steps, low=0.1)
    return [travel, rng.uniform(20, 50) ** (travel - 1)]


def turbine(rng, steps):
    """Power rises with the cube of the wind, and levels off at its rating."""
    wind = duty(rng, steps, low=0.1)
    return [wind, np.tanh((wind / 0.7) ** 3)]


LAGGED = (oven, heater, conveyor, kiln, thermostat)
CURVED = (fan, pump, throttled_pump, valve, turbine)


def plant(seed, machine, calm_readings=3000, strength=0.5):
    """The machine and two bystanders. Its last series leaves the relation, but not its range."""
    rng, steps = np.random.default_rng(seed), calm_readings + 2 * plants.FAULT_READINGS
    true = np.array(machine(rng, steps))
    true = (true - true.mean(axis=1, keepdims=True)) / true.std(axis=1, keepdims=True)
    rows = list(true + rng.uniform(0.01, 0.05, (len(true), 1)) * rng.normal(size=true.shape))
    kind = str(rng.choice(plants.FAULTS))
    fault = plants.Fault(kind, len(rows) - 1, range(len(rows)), calm_readings)
    plants.break_relation(rng, rows[-1], kind, calm_readings, strength)
    rows += [load(rng, steps) + 0.05 * rng.normal(size=steps) for _ in range(2)]
    return plants.Plant(plants.in_units(rng, rows), [fault])


def strangers(seed, steps=3000):
    """One series from each of twelve machines. Four more share only the time of day."""
    rng = np.random.default_rng(seed)
    rows = [
        each(rng, steps)[side]
        for each in (oven, kiln, thermostat, fan, valve, heater)
        for side in (0, -1)
    ]
    days = np.arange(steps) / 288 + rng.uniform(0, 0.1, (4, 1))
    rows += list(np.sin(2 * np.pi * days) + [0.1 * wandering(rng, steps, 10) for _ in days])
    rows = [row / row.std() + 0.03 * rng.normal(size=steps) for row in rows]
    return plants.Plant(plants.in_units(rng, rows), [])
