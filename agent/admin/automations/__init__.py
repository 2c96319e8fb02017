"""The list of what the automations have done, the page of one firing, and the notices on the home page."""
