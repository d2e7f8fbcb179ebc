"""Reading, checking and splitting annotations."""
