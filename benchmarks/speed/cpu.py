"""What a running system's processes spend: CPU on each reading, and memory."""

import psutil


def cpu_seconds(system):
    """By service, and for nats-server. It asks no service, since one may be held."""
    children = psutil.Process(system.process.pid).children()
    return {name_of(child): sum(child.cpu_times()[:2]) for child in children}


def name_of(child):
    """Of a child of `collective up`."""
    return " ".join(child.cmdline()).partition(" serve ")[2].strip() or "nats"


def proportional_mib(system):
    """Proportional set size, by process: a shared page is split between those that have it."""
    parent = psutil.Process(system.process.pid)
    processes = {"up": parent} | {name_of(child): child for child in parent.children()}
    return {name: round(each.memory_full_info().pss / 2**20, 1) for name, each in processes.items()}


def costs(before, after, readings):
    parts = (f"{name} {1e6 * (after[name] - before[name]) / readings:.2f}" for name in after)
    return f"CPU µs a reading: {', '.join(parts)}"
