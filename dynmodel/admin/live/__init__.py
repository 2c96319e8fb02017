"""Tells an open page when to read its records again. The socket carries no value and no id."""

from dynmodel.admin.live.routing import live_url as live_url
