"""A many-to-many field to a host model.

Django's manager queries the target by the relation's reverse name, and a host model knows of no entity. This one goes
through the link table instead, and is otherwise the same.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.fields.related_descriptors import ManyToManyDescriptor


class _Descriptor(ManyToManyDescriptor):  # type: ignore[type-arg]
    @cached_property
    def related_manager_cls(self) -> Any:
        base: Any = ManyToManyDescriptor(self.rel, reverse=False).related_manager_cls

        class LinkedHosts(base):  # type: ignore[misc]
            def __init__(self, instance: Any) -> None:
                super().__init__(instance)
                self.core_filters = {"pk__in": self.through.objects.filter(source=instance).values("target")}

            def get_prefetch_querysets(self, instances: Sequence[Any], querysets: Any = None) -> Any:
                links = self.through.objects.filter(source__in=instances)
                hosts = (querysets[0] if querysets else self.model._default_manager).filter(
                    pk__in=links.values("target")
                )
                by_key, linked = {host.pk: host for host in hosts}, []
                for source, target in links.order_by("target_id").values_list("source_id", "target_id"):
                    if target in by_key:
                        linked.append(copy(by_key[target]))
                        linked[-1]._linked_from = source
                return (
                    linked,
                    lambda host: host._linked_from,
                    lambda each: each.pk,
                    False,
                    self.prefetch_cache_name,
                    False,
                )

        return LinkedHosts


class HostManyField(models.ManyToManyField):  # type: ignore[type-arg]
    def contribute_to_class(self, cls: Any, name: str, *args: Any, **kwargs: Any) -> None:
        super().contribute_to_class(cls, name, *args, **kwargs)
        setattr(cls, name, _Descriptor(self.remote_field, reverse=False))
