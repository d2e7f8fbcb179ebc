"""The run folder, and its store of fine-tunes."""
