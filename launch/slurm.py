"""Runs `morphnmt launch slurm`.

python launch/slurm.py [FLAGS] -- train|experiment [FLAGS]
"""

import sys

from morphnmt.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["launch", "slurm"]
    main()
