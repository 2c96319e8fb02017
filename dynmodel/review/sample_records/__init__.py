"""What the sample records that wait for a publish look like, and whether it could add them."""
