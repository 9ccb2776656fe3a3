"""The one judge: a fold over windows in time order, from profiles and measurements to findings and pages."""
