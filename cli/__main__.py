"""`python -m pgchat.cli`, the form that `accelerate launch -m` takes."""

import sys

from .main import main

sys.exit(main())
