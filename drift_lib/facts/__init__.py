"""What incidents know, as typed records. They hold no wording: `drift_lib.render` turns them into text."""
