"""Running tasks on Celery workers."""
