def check() -> None:
    """Try a monitor."""
