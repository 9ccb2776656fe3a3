"""The five layers. They measure, and leave every verdict to the judge."""
