"""Timing whole processes, and the peers' own environments."""

import os
import subprocess
import sys
import time
from pathlib import Path
from threading import Timer
from typing import NamedTuple

FOLDER = Path(os.environ.get("DRIFT_BENCH", ".bench")).resolve()
DRIFT = Path(sys.executable).with_name("drift")
PATIENCE = float(os.environ.get("DRIFT_BENCH_SECONDS", 900))
PEERS = {"nannyml": ["nannyml", "statsmodels", "pandas<3"], "evidently": ["evidently", "pandas<3", "pyarrow"]}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cores: float  # CPU time over elapsed time

    def __str__(self) -> str:
        stopped = "stopped after " * (self.seconds >= PATIENCE)
        return f"{stopped}{self.seconds:.2f} s, {self.megabytes:,.0f} MB, {self.cores:.1f} cores"


def timed(*command: object, **environment: str) -> Cost:
    """A process that takes longer than PATIENCE is stopped, and that is its time."""
    began = time.perf_counter()
    env = os.environ | {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"} | environment
    with (FOLDER / "output.txt").open("w") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=FOLDER, env=env, stdout=output, stderr=output)
        (stop := Timer(PATIENCE, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        stop.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and time.perf_counter() - began < PATIENCE:
        sys.exit(f"{(FOLDER / 'output.txt').read_text()[-2000:]}\n{command} failed")
    seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, megabytes, (usage.ru_utime + usage.ru_stime) / seconds)


def peer_python(name: str) -> Path:
    """The Python of a peer's environment, which is made the first time."""
    python = FOLDER / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[name]], check=True)
    return python
