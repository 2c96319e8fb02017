"""The OpenAPI document, made from the types that the views use and from the live model.

drf-spectacular reads serializers, which these views do not have, and its settings belong to the host project.
"""

__all__: list[str] = []
