"""Changes large PostgreSQL tables beside the live ones, which people go on using until a short switch."""
