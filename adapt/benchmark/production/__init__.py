"""`acclimate benchmark production`: whether the estimates, promises and alarms hold."""
