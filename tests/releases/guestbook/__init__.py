"""The app whose runs the stored releases hold. They replay its nodes, so these must not change."""
