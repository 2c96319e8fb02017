"""`jobs/`: the publishes, restores and imports at work. A manager sees all of them, and others their own imports."""

from typing import Any
from uuid import UUID

from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.openapi.actions import PAGING, Action, describe
from dynmodel.errors import NotFoundError
from dynmodel.http.gate import can_read_model
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.publishing.noticeboard import Job, cancel_job, get_job, list_jobs


class JobViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)

    def list(self, request: Request) -> Response:
        jobs = [job for job in list_jobs() if _may_see(request.user, job)]
        return Response(PageRequest.for_fixed_order(request.query_params).cut(jobs))

    def cancel(self, request: Request, job_id: UUID) -> Response:
        if not _may_see(request.user, get_job(job_id)):
            raise NotFoundError(f"There is no job {job_id}.")
        return Response(cancel_job(job_id), status=202)


def _may_see(user: Any, job: Job) -> bool:
    return can_read_model(user) or (job.entity is not None and job.author == user.get_username())


describe(
    JobViewSet,
    "jobs",
    list=Action(
        "list_jobs",
        "List the publishes, restores and imports that are at work or have just ended, newest first",
        {200: Page[Job]},
        parameters=PAGING,
    ),
    cancel=Action("cancel_job", "Stop a job, so that it changes nothing", {202: Job}, refusals=["CONFLICT"]),
)
