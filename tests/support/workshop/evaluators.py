from agent.evaluation import DurableEvaluator, Evaluation
from agent.graph import get_store
from tests.support.workshop.agents import hang_until_killed


class Patient(DurableEvaluator[str]):
    component_id = "patient"
    default_agents = ("echo",)

    def on_evaluation(self, context):
        # Past the node, so that a step that ran again would count again.
        get_store("$$counts").update(f"first step of {context.subject.input}", lambda count: (count or 0) + 1)
        saved = self.effects().update_state("saved")
        if context.subject.input == "review":
            return saved.await_review("Fine?", then=self.finish)
        return saved.transition_to(self.pause)

    def pause(self):
        self.evaluation_context().node.stream_chunk("paused")
        hang_until_killed()
        return self.finish("unasked", None)

    def finish(self, answer, author):
        return self.effects().complete(Evaluation(passed=True, explanation=f"{self.current_state()} {answer} {author}"))
