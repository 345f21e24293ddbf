import subprocess
import sys

START = """
import sys
from collective_ai.runtime.settings import Settings
from collective_services.tools.local import serving
serving.Replica(Settings(), serving.service_class("focus")).service.app()
print("numba" in sys.modules)
"""


def test_focus_does_not_load_numba():
    """It would cost every replica memory and a slower start."""
    assert subprocess.check_output([sys.executable, "-c", START], text=True) == "False\n"
