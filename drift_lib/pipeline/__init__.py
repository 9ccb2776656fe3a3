"""The steps of a run and of a backfill. Each is safe to repeat, and only windows' keys pass between them."""
