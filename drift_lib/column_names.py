"""How the names of columns are compared."""


def normal_name(column: str) -> str:
    """A name without what does not count when a column is looked for: letter case and stray spaces."""
    return " ".join(column.split()).casefold()
