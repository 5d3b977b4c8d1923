"""Everything that needs Lightning."""

import os

# Idle threads spin by default. On a busy machine they then hold up the thread that they wait for, and a run of many
# small steps takes a hundred times as long. The libraries read these as they load, and workers inherit them.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its least
