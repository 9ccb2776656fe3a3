"""What sets each kind of model apart: how its labels are read, and which metrics it has."""
