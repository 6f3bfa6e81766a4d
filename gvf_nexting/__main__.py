"""`python -m gvf_nexting` is `gvf-nexting`."""

import sys

from gvf_nexting.cli.main import main

sys.exit(main())
