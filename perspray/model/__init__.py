"""The shipped model: writing it, loading it, and using it on files. No Ray here."""
