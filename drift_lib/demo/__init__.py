"""Two example monitors, and a local Airflow that runs them."""
