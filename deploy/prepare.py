"""The step before Airflow's services start: both databases' migrations, the login, and at first the examples."""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from drift_lib import Monitor
from drift_lib.demo import examples
from drift_lib.warehouse import Warehouse

subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True)
Warehouse().close()

passwords = Path(os.environ["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"])
passwords.touch(0o600)
passwords.write_text(json.dumps({"admin": os.environ["ADMIN_PASSWORD"]}))

folder = Path(os.environ["DRIFT_MONITORS_DIR"]).parent
done = passwords.with_name("examples-loaded")
if os.environ.get("EXAMPLES") == "true" and not done.exists():
    for example in examples.write(folder, '  - url: "${MAIL_URL}"\n'):
        # The payments' last window is left to the scheduler, whose first run then sends the page.
        monitor = Monitor(example.file)
        monitor.backfill(last=example.last if example.has_ended else example.last - timedelta(1))
        if example.has_ended:
            monitor.retire(why="The example's data has ended.")
    done.touch()
