"""What is stored under a workspace's root: parameters, answers and the stages' outputs."""
