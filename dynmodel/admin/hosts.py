"""What the admin of a host model gains when entities link to it."""

from typing import Any

from django.http import HttpRequest

from dynmodel.admin.changes.django_log import without_entities
from dynmodel.admin.changes.host_deletes import HostDeletes
from dynmodel.admin.inlines import SavesRecords
from dynmodel.admin.screens import access_of


class HostAdmin(HostDeletes, SavesRecords):
    """Mixed in ahead of the project's own ModelAdmin."""

    def construct_change_message(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return without_entities(super().construct_change_message(request, *args, **kwargs), access_of(request).state)
