"""Pure rules that turn Samples into Findings, one module per subject, and their bookkeeping."""
