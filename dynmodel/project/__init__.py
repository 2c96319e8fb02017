"""The ready-made Django project. It is the only place that joins the three apps."""

__all__: list[str] = []
