"""The conversion of schema 0001 and format 1, which migration 0002 runs once.

Nothing here uses the running code's classes or tables. Both formats are spelled out, so that the conversion gives
the same result in every later release.
"""
