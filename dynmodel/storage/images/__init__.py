"""The files of an attribute with `accept: image`: telling whether one is an image, and drawing it anew."""
