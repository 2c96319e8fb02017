"""The filter form. Its conditions become a formula, and a formula is read back into conditions."""
