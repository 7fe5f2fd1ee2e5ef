"""`python -m objrec_ros.cli` is `objrec`."""

import sys

from objrec_ros.cli.main import main

sys.exit(main())
