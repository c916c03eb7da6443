"""A serving process: what it queues, caches and runs on a timer around the installation."""
