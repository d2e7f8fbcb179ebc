"""The search, the broker, the Train workers and the reducer. The only place that imports Ray."""
