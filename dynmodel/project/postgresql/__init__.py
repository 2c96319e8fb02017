"""Django's PostgreSQL backend, with a pool that is quick to notice both an outage and its end."""
