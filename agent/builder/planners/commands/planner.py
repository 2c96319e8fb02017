from dataclasses import replace

from pydantic import ValidationError

from agent.builder.planners.commands.interpreter import Interpreter
from agent.builder.planners.commands.naming import match
from agent.builder.planners.commands.sample_command import sample_tables
from agent.builder.planners.commands.show_command import read_query
from agent.builder.planners.commands.syntax import (
    ALL_FORMS,
    FORMS,
    TYPE_WORDS,
    Command,
    NotACommandError,
    Path,
    Phrase,
    parse_message,
)
from agent.builder.planners.commands.undo_commands import undo_command
from agent.builder.planners.interface import (
    MAX_PROSE_LENGTH,
    Answer,
    OutOfScope,
    PlannerError,
    PlanningRequest,
    Proposal,
    Question,
    Reply,
)
from agent.graph import AgentNode
from dynmodel.schema import Operation, OperationError
from dynmodel.schema.names import counted, quote

_PLAIN_WORDS = (
    "To write in plain words instead, a superuser can connect a language model in the builder, or with DYNMODEL_LLM."
)
_HINTS = f'Types: {", ".join(TYPE_WORDS)}. A name that holds to, from, with, as, and or not needs "double quotes".'
_MAX_OPTIONS = 20


class CommandPlanner:
    name = "commands"
    max_repairs = 0

    def reply(self, request: PlanningRequest, node: AgentNode) -> Reply:
        if undo := undo_command(request.text, request.past):
            return undo
        asked = request.context.answered_question
        try:
            return _carry_out(parse_message(request.text), request, request.text, None)
        except NotACommandError as error:
            if asked is None:
                return _refusal(error)
        try:
            return _carry_out(parse_message(asked.request), request, asked.request, Phrase(request.text.strip(' \n."')))
        except NotACommandError as error:
            # The question was a language model's, from before the settings changed.
            return _refusal(error)


def _refusal(error: NotACommandError) -> OutOfScope:
    forms = "\n".join(f"- {form}" for form in error.nearest_forms())
    return OutOfScope(
        text=f"No language model is connected, so I understand commands only, and {quote(error.text)} is not one. "
        f"Nothing was changed. The nearest forms are:\n\n{forms}\n\n{_HINTS} Send help for all forms.\n\n{_PLAIN_WORDS}"
    )


def _carry_out(commands: list[Command], request: PlanningRequest, text: str, chosen_entity: Phrase | None) -> Reply:
    if shows := [each for each in commands if each.verb == "show"]:
        query = read_query(request.document, *shows[0].arguments)
        if len(commands) > 1:
            raise PlannerError("Send `show` in a message of its own.")
        return query
    interpreter = Interpreter(request.document, request.rows)
    for command in commands:
        if command.verb == "help":
            interpreter.answers.append("\n".join([*(f"- {form}" for form in ALL_FORMS), "", _HINTS, "", _PLAIN_WORDS]))
            continue
        if command.verb == "sample":
            continue
        if command.verb == "add" and command.arguments[1] is None:
            entities = interpreter.document.entities
            if not entities:
                raise PlannerError(f"There is no entity to add to yet. Start with one, as in: {FORMS[0]}")
            if chosen_entity is None or not match(entities, chosen_entity):
                unknown = f"There is no entity named {quote(chosen_entity.text)}. " if chosen_entity else ""
                question = f"{unknown}Which entity should get {quote(command.arguments[0][0][0].text)}?"
                return Question(
                    question=question, options=tuple(each.name for each in entities[:_MAX_OPTIONS]), request=text
                )
            command = replace(command, arguments=(command.arguments[0], Path(chosen_entity)))
        try:
            interpreter.run(command)
        except OperationError as error:
            raise PlannerError(error.message) from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise PlannerError(
                f"{quote(problem['input'])} will not do for {problem['loc'][-1]}. {problem['msg']}."
            ) from None
    answer, operations = "\n\n".join(interpreter.answers)[:MAX_PROSE_LENGTH], tuple(interpreter.operations)
    samples = sample_tables(
        sampling := [each for each in commands if each.verb == "sample"], request, interpreter.document
    )
    if samples and not operations:
        summary = answer or f"{counted(len(sampling), 'sample record')}, with no change to the model."
        return Proposal(title="Add sample records", summary=summary, operations=(), samples=samples)
    if not operations:
        return Answer(text=answer)
    summary = answer or f"{counted(len(operations), 'step')} from {counted(len(commands), 'command')}."
    return Proposal(title=_title(operations), summary=summary, operations=operations, samples=samples)


def _title(operations: tuple[Operation, ...]) -> str:
    touched = list(dict.fromkeys(each.entity for each in operations if hasattr(each, "entity")))
    created = {each.entity for each in operations if each.action == "create_entity"}
    names = ", ".join(touched[:5]) + (" and more" if touched[5:] else "")
    return f"{'Create' if created and created == set(touched) else 'Change'} {names[:600] or 'the model'}"
