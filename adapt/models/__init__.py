"""The networks: backbones, classifiers, and the head that is exported."""
