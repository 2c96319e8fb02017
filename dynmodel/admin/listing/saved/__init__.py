"""The views that users save for themselves, and may propose for the document."""
