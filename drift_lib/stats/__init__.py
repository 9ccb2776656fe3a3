"""Statistics on NumPy arrays, with no knowledge of monitors or windows.

The bins of a distribution lie along an array's last axis, so one call can compare many distributions.
"""
