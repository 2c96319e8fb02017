"""What the admin of a host model gains when entities link to it."""

from typing import Any

from django.contrib.admin.utils import NestedObjects, get_deleted_objects
from django.db import DEFAULT_DB_ALIAS
from django.http import HttpRequest
from django.utils.text import capfirst

from dynmodel.admin.inlines import SavesRecords
from dynmodel.admin.screens import access_of
from dynmodel.storage.host_links import dependants


class HostAdmin(SavesRecords):
    """Mixed in ahead of the project's own ModelAdmin."""

    def deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, forbidden, protected = super().deleted_objects(objs, request)
        collector = NestedObjects(using=DEFAULT_DB_ALIAS)
        collector.collect(objs)
        for model, instances in collector.model_objs.items():
            for each, records in dependants(access_of(request).state, model, [instance.pk for instance in instances]):
                if each.is_many or each.attribute.on_delete == "set_null" or not records:
                    continue
                if each.attribute.on_delete == "protect":
                    protected += [f"{capfirst(record._meta.verbose_name)}: {record}" for record in records]
                    continue
                more_listed, more_counts, more_forbidden, more_protected = get_deleted_objects(
                    records, request, self.admin_site
                )
                listed, forbidden, protected = (
                    listed + more_listed,
                    forbidden | more_forbidden,
                    protected + more_protected,
                )
                counts = {**counts, **{name: counts.get(name, 0) + count for name, count in more_counts.items()}}
        return listed, counts, forbidden, protected
