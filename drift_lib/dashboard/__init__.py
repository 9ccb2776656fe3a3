"""Read-only pages over the warehouse: served by `drift serve` and inside Airflow, or written to one file."""
