import asyncio
import threading

_starting = threading.Lock()
_loops: dict[str, asyncio.AbstractEventLoop] = {}


def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """This process's event loop of that name, which runs in a thread of its own from its first use."""
    with _starting:
        if name not in _loops:
            _loops[name] = asyncio.new_event_loop()
            threading.Thread(target=_loops[name].run_forever, name=f"dynmodel-{name}", daemon=True).start()
        return _loops[name]
