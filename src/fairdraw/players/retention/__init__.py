"""Removes personal data once it is older than the installation's periods, and no longer needed."""
