"""The sessionizer's tasks. Importing this module registers them with Celery."""

from footpath.sessionizer import analysis_tasks, catch_up_tasks

__all__ = ["analysis_tasks", "catch_up_tasks"]
