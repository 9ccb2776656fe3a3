"""The policy: the monitor file, the references and what people did, resolved into rules for each series and window.

The judge and the incidents read it, and never the monitor file. Holidays, events, overrides, silences, accepts and
model versions therefore meet in this one place.
"""
