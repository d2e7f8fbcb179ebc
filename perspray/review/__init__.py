"""Questions about a finished run: its annotators, its threshold, and how it compares with another."""
