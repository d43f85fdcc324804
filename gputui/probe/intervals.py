"""How often the probe reads the runs' outputs. The client times their steps by these."""

# Just under whole samples.
LOGS_EVERY_S, PANES_EVERY_S = 2.9, 7.9
