"""The one judge, which gives every status: a fold over windows in time order, from measurements to pages."""
