"""Managing references: fitting them, following edits of the monitor file, and laying accepts over them."""
