from agent.evaluation import Evaluation, Evaluator


class Same(Evaluator):
    component_id = "same"

    def evaluate(self, context):
        return Evaluation(passed=context.subject.output == context.expected, explanation="")
