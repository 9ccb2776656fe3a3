"""The five layers. They measure, and leave verdicts on all but hard rules to the judge."""
