"""Cross-validation: which method to use, and how large its error is."""
