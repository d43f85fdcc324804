import sys

from gputui.cli.main import main

sys.exit(main())
