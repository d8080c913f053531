"""Run a command and print its exit code, wall time and peak memory.

A child's peak starts at its parent's size, so commands are started from this small process.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    code = subprocess.run(sys.argv[1:], stdout=sys.stderr, check=False).returncode
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(code, seconds, peak * (1 if sys.platform == "darwin" else 1024))
