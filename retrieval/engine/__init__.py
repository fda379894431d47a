"""Engines hold a collection's indexes. Other code opens one through `follower`, and knows it only by `protocol`."""
