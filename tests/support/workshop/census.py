"""Makes the process say on SIGUSR1 how much it holds, garbage aside."""

import gc
import json
import signal

import psutil


def _report(*_):
    # A class and what hangs on it by weak references take more than one pass.
    while gc.collect():
        pass
    census = {"objects": len(gc.get_objects()), "bytes": psutil.Process().memory_info().rss}
    print(f"Census: {json.dumps(census)}", flush=True)


def install():
    # The tests' settings make the collector lazy, which would pass for a leak.
    gc.set_threshold(700)
    signal.signal(signal.SIGUSR1, _report)


def take(process):
    process.output = ""
    process.popen.send_signal(signal.SIGUSR1)
    return json.loads(process.read_until("Census: ").output.partition("Census: ")[2])
