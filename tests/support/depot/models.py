import uuid

from django.db import models


class Shelf(models.Model):
    code = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=40)

    def __str__(self):
        return self.title
