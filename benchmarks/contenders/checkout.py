"""Another checkout's earlybell, run by its own benchmark code, which knows its store's format.

Each line read names a contender, and is answered with the figures of one run.
"""

import json
import sys

from benchmarks.peers import Backlog, run_earlybell
from benchmarks.workload import Workload

address = sys.argv[1]
*sizes, days = map(int, sys.argv[2:])
backlog = Backlog(Workload(*sizes, days=days))
for name in sys.stdin:
    print(json.dumps(run_earlybell(name.strip(), backlog, address)._asdict()), flush=True)
