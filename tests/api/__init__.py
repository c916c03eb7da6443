"""A package, so that its shared servers stop when its tests are over. Even idle ones use the processor."""
