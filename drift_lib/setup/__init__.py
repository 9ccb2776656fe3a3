"""Proposing a monitor from a look at the data."""

from drift_lib.setup.proposal import Ask, Proposal, Question, propose
from drift_lib.setup.text import as_yaml

__all__ = ["Ask", "Proposal", "Question", "as_yaml", "propose"]
