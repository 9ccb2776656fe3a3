"""Write .env, with new secrets for docker-compose.yaml. One that exists is kept, since the volumes depend on it."""

import base64
import os
import secrets
import sys

NAMES = ("POSTGRES_PASSWORD", "AIRFLOW_DB_PASSWORD", "DRIFT_DB_PASSWORD", "ADMIN_PASSWORD", "JWT_SECRET", "API_SECRET")

values = {name: secrets.token_hex(32) for name in NAMES}
values["FERNET_KEY"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
try:
    descriptor = os.open(".env", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
except FileExistsError:
    sys.exit(".env exists, and is kept.")
with os.fdopen(descriptor, "w") as file:
    file.writelines(f"{name}={value}\n" for name, value in values.items())
print("Wrote .env. Airflow's user is admin, and its password is ADMIN_PASSWORD in that file.")
