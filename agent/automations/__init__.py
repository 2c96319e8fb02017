"""What automations do after the commit, as runs on `agent.graph`: webhooks, emails, agents, and the schedules' clock.

`outbox` decides which delivery's turn it is, `graph` makes each attempt a run, and `sending` reaches the receivers.
"""

__all__: list[str] = []
