import os

# Label Studio is large and has its own environment, so only `make test-label-studio` runs these.
collect_ignore_glob = [] if os.environ.get("ACCLIMATE_TEST_LABEL_STUDIO") else ["test_*.py"]
