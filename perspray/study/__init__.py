"""What a sweep will train, and what it makes of the logits. No Ray here."""
