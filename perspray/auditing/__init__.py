"""What labels and texts show about the annotators, their traits and the items. All on arrays."""
