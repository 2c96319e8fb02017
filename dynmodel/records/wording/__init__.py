"""Changes and deletions in the words of a screen: labels and display values, as far as one user may see them."""
