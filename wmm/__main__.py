"""``python -m wmm`` is the ``wmm`` command."""

import sys

from wmm.cli.main import run

if __name__ == "__main__":
    sys.exit(run())
