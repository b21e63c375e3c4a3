"""The networks: backbones, classifiers, and the head that is exported."""

OPSET = 20
"""That of every graph which Acclimate writes, since they are joined."""
