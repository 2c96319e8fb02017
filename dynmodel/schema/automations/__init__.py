"""An entity's `automations`: their structure, their formulas, and what follows from them in a document."""
