"""The form on a run's page in which a person rates the run."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agent.evaluation import EvaluationClient
from agent.evaluation.ratings import MAX_COMMENT_LENGTH, MAX_LABEL_LENGTH, rating_of
from agent.graph.models import Run
from dynmodel.errors import DynmodelError


class CommentField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        """A browser counts a line break as one character, and sends two."""
        return (super().to_python(value) or "").replace("\r\n", "\n")


class RatingForm(forms.Form):
    verdict = forms.ChoiceField(
        label=_("Verdict"), choices=[("passed", _("Passed")), ("failed", _("Not passed"))], widget=forms.RadioSelect
    )
    label = forms.CharField(
        label=_("Label"),
        required=False,
        max_length=MAX_LABEL_LENGTH,
        help_text=_("Optional. A word or two by which to find such runs later."),
    )
    comment = CommentField(label=_("Comment"), required=False, max_length=MAX_COMMENT_LENGTH, widget=forms.Textarea)

    def __init__(self, request: HttpRequest, run: Run) -> None:
        self._request, self._run = request, run
        self.saved = saved = rating_of(run.id, request.user).first()
        initial = saved and {
            "verdict": "passed" if saved.passed else "failed",
            "label": saved.label,
            "comment": saved.explanation,
        }
        super().__init__(request.POST if "rating" in request.POST else None, initial=initial or {}, label_suffix="")

    def save(self) -> bool:
        """False if the form is to be shown again, with its errors."""
        request, client = self._request, EvaluationClient()
        if request.POST["rating"] == "remove":
            client.remove_rating(self._run.id, user=request.user)
            messages.success(request, _("Your rating has been removed."))
            return True
        if not self.is_valid():
            return False
        passed = self.cleaned_data.pop("verdict") == "passed"
        try:
            client.rate(self._run.id, passed=passed, **self.cleaned_data, user=request.user)
        except DynmodelError as error:
            self.add_error(None, error.message)
            return False
        messages.success(request, _("Your rating has been saved."))
        return True
