"""`make bench`. docs/performance.md has the figures and says what each one means."""

from django.conf import settings

# The helpers that start real processes import Knox, which reads the settings.
if not settings.configured:
    settings.configure()
