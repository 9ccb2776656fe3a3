"""The product makes no network call that the user did not configure."""

import subprocess
import sys

import yaml

from tests.worlds import LABELS, MODEL, day, payments, settings

# The hook ends the process before a look-up or a connection is made, so no library can swallow the refusal.
SCRIPT = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, flush=True)
        os._exit(9)
sys.addaudithook(refuse)
from drift_lib.cli import app
for line in sys.argv[1:]:
    app(line.split(), standalone_mode=False)
print("finished")
"""


def test_no_command_reaches_for_the_network(tmp_path):
    payments(3, scored=True).to_parquet(tmp_path / "rows.parquet")
    keys = settings(source={"path": "rows.parquet"}, model=MODEL, labels=LABELS, contract={"age": {"min": 50}})
    keys |= {"holidays": "US", "notify": [{"url": "file:pages.txt"}]}
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(keys))
    commands = ["init rows.parquet --yes", "check shop.yaml", "backfill shop.yaml", f"run shop.yaml --window {day(2)}"]
    commands += ["status", "report shop.yaml --out shop.html", "compare rows.parquet rows.parquet"]
    done = subprocess.run([sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("finished\n"), done.stdout + done.stderr
    assert "age" in (tmp_path / "pages.txt").read_text()
