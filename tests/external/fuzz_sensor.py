"""Fuzzes one of the sensor's parsers with atheris.

    python -m tests.external.fuzz_sensor line -max_total_time=60

The names are those of `tests.harness.sensor.parsers.PARSERS`. Kernels are compiled anew with bounds
checks, so that an overrun raises; coverage guides the search through Python code only.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris


def main(name, *options):
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(folder / "kernels")}
    from tests.harness.sensor.parsers import PARSERS

    parse, valid = PARSERS[name]
    parse(valid)  # Numba must read the kernels' bytecode before it is instrumented
    for module in list(sys.modules.values()):
        if module.__name__.startswith(("collective_services.sensor", "collective_ai")):
            instrument(module)
    (corpus := folder / "corpus").mkdir()
    (corpus / "valid").write_bytes(valid)
    atheris.Setup(
        [name, str(corpus), "-timeout=30", f"-artifact_prefix={folder}/", *options], parse
    )
    atheris.Fuzz()


def instrument(module):
    own = [
        each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__
    ]
    methods = [method for each in own if isinstance(each, type) for method in vars(each).values()]
    for function in (*own, *methods):
        if type(function) is type(instrument):
            atheris.instrument_func(function)


if __name__ == "__main__":
    main(*sys.argv[1:])
