"""Exports of a run's winner that need no perspray to run."""
