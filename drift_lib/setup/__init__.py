"""Proposing a monitor from a sample of the data, for `drift init`."""

from drift_lib.setup.monitor_file import as_yaml
from drift_lib.setup.proposal import Proposal, propose
from drift_lib.setup.questions import Ask, Question

__all__ = ["Ask", "Proposal", "Question", "as_yaml", "propose"]
