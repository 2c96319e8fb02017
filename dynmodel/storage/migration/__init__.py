"""From one version's tables to the next: planning, converting values, and DDL."""
