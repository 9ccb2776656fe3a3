"""Late labels: joining them to rows, and what the reference says they should show at each age."""
