"""The routes that the framework serves."""
