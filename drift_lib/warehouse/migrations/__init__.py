"""The migrations of the warehouse, which Alembic runs."""
