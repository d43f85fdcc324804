"""What gputui.exe and gscp.exe run."""

import os
import sys

from gputui.cli import main

program = main.gscp if os.path.basename(sys.argv[0]).lower().startswith("gscp") else main.main
try:
    status = program()
except SystemExit as stop:
    status = stop.code
except Exception:
    sys.excepthook(*sys.exc_info())  # now, while the window is still open
    status = 1
if status:
    import console

    console.pause_if_double_clicked()
sys.exit(status)
