"""What a running system's processes spend on each reading."""

import psutil


def cpu_seconds(system):
    """By service, and for nats-server. It asks no service, since one may be held."""
    children = psutil.Process(system.process.pid).children()
    return {name_of(child): sum(child.cpu_times()[:2]) for child in children}


def name_of(child):
    """Of a child of `collective up`."""
    return " ".join(child.cmdline()).partition(" serve ")[2].strip() or "nats"


def costs(before, after, readings):
    parts = (f"{name} {1e6 * (after[name] - before[name]) / readings:.2f}" for name in after)
    return f"CPU µs a reading: {', '.join(parts)}"
