"""Checks that no bars of a trace's track overlap, and counts them by name."""

import json
import sys
from collections import Counter, defaultdict
from itertools import pairwise

processes, threads, bars = {}, {}, defaultdict(list)
for event in json.load(sys.stdin)["traceEvents"]:
    if event["name"] == "process_name":
        processes[event["pid"]] = event["args"]["name"]
    elif event["name"] == "thread_name":
        threads[event["tid"]] = event["args"]["name"]
    else:
        assert event["ph"] == "X" and event["cat"] == "modelled", event
        bars[event["pid"], event["tid"]].append(event)

for process, name in processes.items():
    print(name)
    for (owner, thread), track in bars.items():
        if owner != process:
            continue
        for first, second in pairwise(track):
            assert first["ts"] + first["dur"] < second["ts"] + 1e-6, (first, second)
        counts = sorted(Counter(bar["name"] for bar in track).items())
        summary = ", ".join(f"{count} x {what}" for what, count in counts)
        print(f"  {threads.get(thread, 'all')}: {summary}")
