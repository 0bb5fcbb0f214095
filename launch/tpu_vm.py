"""Runs `morphnmt launch tpu_vm`.

python launch/tpu_vm.py [FLAGS] -- train|experiment [FLAGS]
"""

import sys

from morphnmt.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["launch", "tpu_vm"]
    main()
