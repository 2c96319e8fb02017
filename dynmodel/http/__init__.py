"""What every route shares: signing in, the gate, reading bodies, paging and the error shape."""

__all__: list[str] = []
