"""Airflow's simple auth manager has no rights for single DAGs, which the others have. This one adds such a rule."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDag(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        if user.username == "outsider" and details and details.id == "drift_shop":
            return False
        return super().is_authorized_dag(user=user, details=details, **rest)
