"""The screens of the document's reports."""
