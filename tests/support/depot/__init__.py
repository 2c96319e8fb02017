"""A host app. Unlike a user, its model has a UUID for a key and no admin."""
