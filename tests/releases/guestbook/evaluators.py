from agent.evaluation import DurableEvaluator, Evaluation


class Polite(DurableEvaluator[None]):
    component_id = "polite"
    default_agents = ("greeter",)

    def on_evaluation(self, context):
        return self.effects().complete(Evaluation(passed="Hello" in context.subject.output, explanation="Said hello"))
