import gc

from dynmodel.schema import collector
from dynmodel.schema.collector import collector_paused


def test_a_pause_that_ends_while_another_begins_leaves_the_collector_running(monkeypatch):
    first, is_enabled = collector_paused(), gc.isenabled
    first.__enter__()

    def answer_and_let_the_other_thread_finish():
        answer = is_enabled()
        first.__exit__(None, None, None)
        return answer

    monkeypatch.setattr(gc, "isenabled", answer_and_let_the_other_thread_finish)
    with collector_paused():
        pass
    running = is_enabled()
    gc.enable()
    assert running


def test_a_full_collection_follows_once_enough_classes_are_out_of_use(monkeypatch):
    timers = []
    monkeypatch.setattr(collector, "_attributes_dropped", 0)
    monkeypatch.setattr("threading.Timer.start", lambda timer: timers.append(timer.function))
    counts = []
    for attributes in (10, 3000, 3000, 10, 6000):
        collector.collect_classes(attributes)
        counts.append(len(timers))
    assert (counts, set(timers)) == ([0, 0, 1, 1, 2], {gc.collect})
