"""Sends a run to TensorBoard, to trackers and to a class of the user's."""
