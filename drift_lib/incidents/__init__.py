"""The on-call side: grouping the judge's troubles into incidents, diagnosing them, and telling people.

`reading` and `status` answer questions from the warehouse alone. `lifecycle` decides, and `delivery` sends.
"""
