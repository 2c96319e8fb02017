import gc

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
