"""Text as people search and sort it, alike on both databases and in any locale."""
