"""The results warehouse: a SQLite file by default, PostgreSQL in production."""

from drift_lib.warehouse.connection import Warehouse

__all__ = ["Warehouse"]
