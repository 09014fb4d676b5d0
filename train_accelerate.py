"""`pgchat train` for `accelerate launch`, which runs it on several GPUs or machines."""

import sys

from pgchat.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
