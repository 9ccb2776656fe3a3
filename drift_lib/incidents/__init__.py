"""The on-call side: grouping the judge's alerts into incidents, diagnosing them, and deciding whom to tell.

`reading` and `status` answer questions from the warehouse alone. `lifecycle` decides, and fills the outbox.
"""
