"""Stages, schedules and checkpoints. Nothing here knows a task."""
