"""The screens on the change log: history, the trash, undo, erasing, and the pages that confirm a delete."""
