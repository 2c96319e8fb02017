"""The form that forks a run from one of its steps."""

import json
from typing import Any
from uuid import UUID

from django import forms
from django.utils.translation import gettext_lazy as _

from agent.graph import AgentClient
from agent.graph.models import Task
from dynmodel.admin.inputs import JsonInput
from dynmodel.errors import DynmodelError


class ArgumentsInput(JsonInput):
    """Indented, since it is there to be edited."""

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False, indent=2)


class ForkForm(forms.Form):
    args = ArgumentsInput(
        label=_("Arguments"), required=False, help_text=_("A JSON list. Leave it as it is to use the same ones.")
    )

    def __init__(self, step: Task, data: Any = None) -> None:
        super().__init__(data, initial={"args": None if step.gathered is False else step.args})
        self._step = step

    def fork(self, user: Any) -> UUID | None:
        if not self.is_valid():
            return None
        step, args = self._step, self.cleaned_data["args"]
        if not isinstance(args, list | None):
            self.add_error("args", _("Expected a JSON list."))
            return None
        try:
            return AgentClient(step.run.agent).fork(step.run_id, step.id, args=args, user=user)
        except DynmodelError as error:
            self.add_error(None, error.message)
        return None
