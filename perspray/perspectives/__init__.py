"""Groupings of annotators, their agreement, and the targets that they give."""
