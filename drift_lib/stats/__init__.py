"""Arrays in, numbers out. Distributions lie along the last axis, so many windows take one call."""
