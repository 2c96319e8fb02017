"""What the admin of a host model gains when entities link to it."""

from typing import Any

from django.contrib.admin.utils import NestedObjects
from django.db import DEFAULT_DB_ALIAS
from django.http import HttpRequest
from django.utils.text import capfirst

from dynmodel.admin.inlines import SavesRecords
from dynmodel.admin.screens import access_of
from dynmodel.records.deleting import Deletion
from dynmodel.records.host_links import host_label


class HostAdmin(SavesRecords):
    """Mixed in ahead of the project's own ModelAdmin."""

    def deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        collector = NestedObjects(using=DEFAULT_DB_ALIAS)
        collector.collect(objs)
        for model, instances in collector.model_objs.items():
            state = access_of(request).state
            deletion = Deletion(state, host_label(model), [instance.pk for instance in instances])
            for each, keys in deletion.protected.items():
                records = state.classes[each.entity.name].records().filter(pk__in=keys)
                protected += [f"{capfirst(record._meta.verbose_name)}: {record}" for record in records]
            for entity_class, keys in deletion.deleted.items():
                counts = {**counts, entity_class.model._meta.verbose_name_plural: len(keys)}
                if not (entity_class.entity.extends or access_of(request).may("delete", entity_class.entity)):
                    forbidden = forbidden | {entity_class.model._meta.verbose_name}
        return listed, counts, forbidden, protected

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        vars(request)["dynmodel_cascades"] = True
        try:
            return self.deleted_objects(objs, request)
        finally:
            del vars(request)["dynmodel_cascades"]
