"""Runs `morphnmt launch local`.

python launch/local.py [FLAGS] -- train|experiment [FLAGS]
"""

import sys

from morphnmt.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["launch", "local"]
    main()
