"""`acclimate benchmark serving`: our server beside stock TorchServe and a bare session."""
